package dashboard

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// A put or a delete of an entity's state is an optimistic update: its form has a hash of the state that it
// was opened on, so that it does not overwrite what operations have changed since. The comparison and the
// write are not atomic. The engine's deduplication covers only a repeat of the same form.

const (
	stateHashField = "state-hash"
	// maxPrefilledStateBytes equals the limit of the excerpt on the entity's page.
	maxPrefilledStateBytes = 64000
)

func hashState(state protocol.Payload) string {
	hash := sha256.Sum256([]byte(state.GetValue()))
	return hex.EncodeToString(hash[:])
}

// prefillState adds the entity's current state and its hash to a new form.
func (c *requestContext) prefillState(f *actionForm) error {
	entity, err := c.getEntity(f.IDs[0])
	state := entity.GetSerializedState()
	f.Values.Set(stateHashField, hashState(state))
	if len(state.GetValue()) <= maxPrefilledStateBytes {
		f.Values.Set("state", state.GetValue())
	}
	return err
}

// checkStateUnchanged rejects a form that would replace a state other than the one that it was
// opened on. It updates the form's hash, so that the user can confirm by sending the form again.
func (c *requestContext) checkStateUnchanged(id string, f *actionForm) error {
	expectedHash := f.Values.Get(stateHashField)
	if expectedHash == "" {
		return nil
	}
	entity, err := c.getEntity(id)
	if err != nil || entity == nil {
		return err
	}
	if actualHash := hashState(entity.SerializedState); actualHash != expectedHash {
		f.Values.Set(stateHashField, actualHash)
		return protocol.Errorf(
			protocol.CodeFailedPrecondition,
			"the state of %q has changed since this form was opened; check it, and send the form again to replace it",
			id,
		)
	}
	return nil
}
