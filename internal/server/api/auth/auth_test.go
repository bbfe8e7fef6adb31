package auth_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	adminToken  = "9f2c4e7a1b3d5f60"
	readerToken = "c3a95e0f7d2b+/#6e0bb=="
	sampleFile  = "# operators\n" + adminToken + "\n\n" + readerToken + " hub=shop read-only # dashboard\n"
)

func loadTokenFile(t *testing.T, content string) (*auth.Tokens, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tokens")
	testbed.Must(t, os.WriteFile(path, []byte(content), 0o600))
	tokens := new(auth.Tokens)
	return tokens, tokens.AddFile(path)
}

func TestTokenFileAcceptsAnyEncodingAndLineEnding(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleFile)
	testbed.Must(t, err)
	for form, content := range map[string]string{
		"plain":            sampleFile,
		"CRLF":             strings.ReplaceAll(sampleFile, "\n", "\r\n"),
		"byte order mark":  "\uFEFF" + sampleFile,
		"UTF-16":           utf16,
		"tabs and indents": strings.NewReplacer(" ", "\t", "\n", " \n  ").Replace(sampleFile),
		"no final newline": strings.TrimSpace(sampleFile),
		"other case":       strings.Replace(sampleFile, "hub=shop read-only", "Read-Only HUB=Shop", 1),
		"twice":            sampleFile + sampleFile,
	} {
		tokens, err := loadTokenFile(t, content)
		testbed.Must(t, err)
		for token, expected := range map[string]auth.Grant{adminToken: {}, readerToken: {Hub: "shop", ReadOnly: true}} {
			if actual, err := tokens.Authorize("Bearer "+token, "shop"); actual != expected || err != nil {
				t.Errorf("%s: got %+v, %v; expected %+v", form, actual, err, expected)
			}
		}
	}
}

func TestInvalidLineIsRejectedWithoutLeakingToken(t *testing.T) {
	for line, expected := range map[string]string{
		"Tokens":                        "at least 16 characters",
		"```":                           "at least 16 characters",
		strings.Repeat("-", 40):         "not all the same",
		"hub=shop " + readerToken:       "must start with the token",
		"read-only":                     "must start with the token",
		readerToken + " readonly":       "only one hub=NAME and read-only",
		readerToken + " hub=":           "only one hub=NAME and read-only",
		readerToken + " hub=a hub=b":    "only one hub=NAME and read-only",
		readerToken + " hub=a,b":        "only one hub=NAME and read-only",
		readerToken + ",read-only":      "commas",
		`"` + readerToken + `"`:         "quotes",
		readerToken + "é":               "visible ASCII",
		adminToken + " read-only # too": "given twice",
	} {
		_, err := loadTokenFile(t, adminToken+"\n"+line)
		if err == nil || !strings.Contains(err.Error(), "line 2: ") || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q returned %v, expected line 2 and %q", line, err, expected)
		} else if strings.Contains(err.Error(), adminToken) || strings.Contains(err.Error(), readerToken) {
			t.Errorf("the error leaks a token: %v", err)
		}
	}
}

func TestTokenFileWithoutTokensIsRejected(t *testing.T) {
	for _, content := range []string{"", "\n# " + adminToken + "\n"} {
		if _, err := loadTokenFile(t, content); err == nil {
			t.Errorf("%q was accepted", content)
		}
	}
}

func TestAuthorizeRequiresExactBearerToken(t *testing.T) {
	tokens, err := loadTokenFile(t, sampleFile)
	testbed.Must(t, err)
	for header, expected := range map[string]protocol.Code{
		"bearer  " + adminToken:                 protocol.CodeOK,
		"Bearer " + readerToken:                 protocol.CodePermissionDenied,
		"Bearer " + strings.ToUpper(adminToken): protocol.CodeUnauthenticated,
		"Bearer " + adminToken[1:]:              protocol.CodeUnauthenticated,
		"Bearer":                                protocol.CodeUnauthenticated,
		"Basic " + adminToken:                   protocol.CodeUnauthenticated,
		adminToken:                              protocol.CodeUnauthenticated,
	} {
		if _, err := tokens.Authorize(header, "default"); protocol.GetCode(err) != expected {
			t.Errorf("%q returned %v, expected %v", header, err, expected)
		}
	}
}
