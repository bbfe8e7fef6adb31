package cli

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
)

var databaseURLPattern = regexp.MustCompile(`postgres(ql)?://.+`)

// HidePasswords redacts in text the password of every PostgreSQL URL in the process's arguments and
// environment. An error quotes such a URL if it was passed to the wrong flag.
func HidePasswords(text string) string {
	for _, argument := range slices.Concat(os.Args, os.Environ()) {
		if url := databaseURLPattern.FindString(argument); url != "" {
			quoted := strconv.Quote(url)
			redacted := postgres.Redact(url)
			text = strings.NewReplacer(url, redacted, quoted[1:len(quoted)-1], redacted).Replace(text)
		}
	}
	return text
}
