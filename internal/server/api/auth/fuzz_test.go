package auth_test

import (
	"strings"
	"testing"
)

// FuzzTokenFile checks that a file that loads rejects every token it does not list,
// and that each listed token has the restrictions on its line.
func FuzzTokenFile(f *testing.F) {
	for _, content := range []string{
		"", sampleFile, "\uFEFF" + sampleFile, "\xff\xfea\x00", adminToken + " hub=a hub=b",
		adminToken + "\r" + adminToken + " read-only", "hub=shop " + adminToken, "# " + adminToken,
	} {
		f.Add(content, adminToken)
	}
	f.Fuzz(func(t *testing.T, content, candidate string) {
		tokens, err := loadTokenFile(t, content)
		if err != nil {
			if strings.Contains(err.Error(), adminToken) {
				t.Errorf("the error leaks a token: %v", err)
			}
			return
		}
		if _, err := tokens.Bearer(""); err == nil {
			t.Fatalf("%q disables authentication", content)
		}
		if strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff") {
			return // UTF-16, which the reference parser below does not decode
		}
		lines := map[string][]string{}
		isNewline := func(r rune) bool { return r == '\n' || r == '\r' }
		for line := range strings.FieldsFuncSeq(strings.TrimPrefix(content, "\uFEFF"), isNewline) {
			line, _, _ = strings.Cut(" "+strings.Join(strings.Fields(line), " "), " #")
			if fields := strings.Fields(line); len(fields) > 0 {
				lines[fields[0]] = fields[1:]
			}
		}
		for _, field := range append(strings.Fields(content), strings.TrimSpace(candidate)) {
			grant, err := tokens.Bearer("Bearer " + field)
			restrictions, listed := lines[field]
			restrictionCount := 0
			for _, isRestricted := range []bool{grant.ReadOnly, grant.Hub != ""} {
				if isRestricted {
					restrictionCount++
				}
			}
			distinct := map[string]bool{}
			for _, restriction := range restrictions {
				distinct[strings.ToLower(restriction)] = true
			}
			if (err == nil) != listed || restrictionCount != len(distinct) {
				t.Errorf("with the file %q, %q gets %+v, %v", content, field, grant, err)
			}
		}
	})
}
