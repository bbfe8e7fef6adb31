package auth

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/perdure-dev/perdure/internal/server/node"
)

const minFileTokenChars = 16

// AddFile registers the tokens in the file at path. Each line has a token, optionally followed by the restrictions
// hub=NAME and read-only. Errors give the line number but never the line, which may contain a token.
func (t *Tokens) AddFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("token file: %w", err)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return fmt.Errorf("token file %s: %w", path, err)
	}
	found := false
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		fields := stripComment(strings.Fields(line))
		if len(fields) == 0 {
			continue
		}
		if err := t.addLine(fields[0], fields[1:]); err != nil {
			return fmt.Errorf("token file %s, line %d: %w", path, i+1, err)
		}
		found = true
	}
	if !found {
		return fmt.Errorf("token file %s contains no token", path)
	}
	return nil
}

func stripComment(fields []string) []string {
	for i, field := range fields {
		if strings.HasPrefix(field, "#") {
			return fields[:i]
		}
	}
	return fields
}

func (t *Tokens) addLine(token string, restrictions []string) error {
	// A restriction in the first field would otherwise become a guessable token.
	if lower := strings.ToLower(token); lower == "read-only" || strings.HasPrefix(lower, "hub=") {
		return errors.New("the line must start with the token")
	}
	var grant Grant
	for _, restriction := range restrictions {
		hub, isHub := strings.CutPrefix(strings.ToLower(restriction), "hub=")
		switch {
		case strings.EqualFold(restriction, "read-only"):
			grant.ReadOnly = true
		case isHub && hub != "" && grant.Hub == "" && !strings.ContainsAny(hub, `"',;`):
			var err error
			if grant.Hub, err = node.NormalizeHub(hub); err != nil {
				return errors.New("the task hub's name is not valid")
			}
		default:
			return errors.New("only one hub=NAME and read-only may follow a token, separated by spaces")
		}
	}
	// A heading or a separator line such as "-----" would otherwise become an unrestricted token.
	if len(token) < minFileTokenChars || strings.Trim(token, token[:1]) == "" {
		return fmt.Errorf("a token needs at least %d characters, not all the same; start a comment with #", minFileTokenChars)
	}
	return t.Add(token, grant)
}
