package boot

import (
	"strings"
	"testing"
)

func TestCheckRejectsMistypedDatabaseURL(t *testing.T) {
	for _, location := range []string{
		"postgress://me:secret@db/x", "POSTGRES://me:secret@db/x", "postgres:/me:secret@db/x",
		" postgres://me:secret@db/x", "me:secret@db/x", "host=db password=secret", "user=me password=secret",
	} {
		if err := (Store{Location: location}).Check(); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("Check(%q) returned %v", location, err)
		}
	}
	for _, location := range []string{
		"postgres", "./postgres:data", "/home/me@work/data", `C:\Users\me@work\data`, "C:/me@work",
		"postgresql://me:secret@db/x",
	} {
		if err := (Store{Location: location}).Check(); err != nil {
			t.Errorf("Check(%q) returned %v", location, err)
		}
	}
}
