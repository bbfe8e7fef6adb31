package node

import "testing"

func TestEveryCommandHasHandler(t *testing.T) {
	if names := handlers.ListUnhandled(); len(names) > 0 {
		t.Errorf("the commands %q have a row in protocol.Commands, but no handler", names)
	}
}
