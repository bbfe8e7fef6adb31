package node

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/perdure-dev/perdure/internal/protocol"
)

const maxHubChars = 64

// NormalizeHub validates the name of a task hub and returns its normal form; "" means the
// default hub. A hub does not have to be created, since its name is simply part of every key.
func NormalizeHub(name string) (string, error) {
	if err := protocol.CheckText("task hub", name); err != nil {
		return "", protocol.NewInvalidError(err)
	}
	if length := utf8.RuneCountInString(name); length > maxHubChars {
		return "", protocol.Errorf(protocol.CodeInvalidArgument,
			"the task hub's name has a length of %d characters; the limit is %d", length, maxHubChars)
	}
	return strings.ToLower(cmp.Or(name, protocol.DefaultHub)), nil
}
