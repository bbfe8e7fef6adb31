package payload

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
)

// ErrAmbiguousMerge is the cause of an error of [State.Save] that cannot assign
// an unknown field to a value of the new state. A worker whose state type has
// the field can run the same operation.
var ErrAmbiguousMerge = errors.New("ambiguous merge")

// State is the state of one entity across a sequence of operations. It
// preserves the members of the stored JSON that S does not declare, so that a
// worker with an old version of S does not erase what a newer version wrote.
//
// For each operation, call [State.Value], run the operation, and call
// [State.Save]. After a failed operation or a failed Save, discard the State.
// A State is not safe for concurrent use.
type State[S any] struct {
	info         *typeInfo
	droppedPaths [][]string

	stored string
	value  *S // decoded from stored
	// baseline is the encoding of value before the operation, or "" until Value
	// computes it. The last Save of a batch thus does not pay for it.
	baseline string
}

// LoadState decodes stored as [Decode] does. The empty text gives the zero S.
//
// droppedFields lists the unknown fields that [State.Save] removes instead of
// preserving them. It is an error if [CheckDroppedField] rejects one of them.
func LoadState[S any](stored string, droppedFields []string) (*State[S], error) {
	state := &State[S]{info: getTypeInfo(reflect.TypeFor[S]()), stored: stored, value: new(S)}
	for _, path := range droppedFields {
		segments, err := parseDroppedPath(path, state.info)
		if err != nil {
			return nil, err
		}
		state.droppedPaths = append(state.droppedPaths, segments)
	}
	if err := decodePointer(stored, state.value, state.info); err != nil {
		return nil, err
	}
	return state, nil
}

// Value returns the value that the next operation may change. The pointer is
// valid until the next call of [State.Save]. The first call after a load or a
// save encodes the value, and so calls the marshal methods of S.
func (s *State[S]) Value() *S {
	if s.baseline == "" && s.stored != "" {
		// An operation can repair a value that does not encode. The stored text
		// is then the closest approximation of the baseline.
		encoded, _ := encodePointer(s.value, s.info)
		s.baseline = cmp.Or(encoded, s.stored)
	}
	return s.value
}

// Save returns the text to store after a successful operation, and replaces the
// value with the result of decoding that text. It fails if the value does not
// encode, or if its encoding does not decode.
//
// If the operation has changed nothing, the result is the stored text, byte for
// byte, without the dropped fields. The empty text becomes the encoding of the
// value.
//
// Unknown fields stay in their struct, map entry or slice element, and are
// removed with it. An element that moves to another slice or map key counts as
// removed. An unknown member that would change the decoded value, because an
// UnmarshalJSON method reads it, is removed too. If Save cannot identify a
// slice element that has unknown fields, the error wraps [ErrAmbiguousMerge].
func (s *State[S]) Save() (stored string, err error) {
	encoded, err := encodePointer(s.Value(), s.info)
	if err != nil {
		return "", err
	}
	stored = encoded
	// A stored text that equals its own baseline has no unknown members.
	if s.stored != s.baseline {
		if stored, err = s.mergeStored(encoded); err != nil {
			return "", err
		}
	}
	value := new(S)
	if err := decodePointer(stored, value, s.info); err != nil {
		return "", fmt.Errorf("encoded state does not decode: %w", err)
	}
	if stored != s.stored {
		s.baseline = ""
	}
	s.stored = stored
	s.value = value
	return stored, nil
}

// mergeStored returns encoded with the unknown members of the stored text.
func (s *State[S]) mergeStored(encoded string) (string, error) {
	retained := removeDroppedFields(s.stored, s.droppedPaths, s.info)
	if encoded == s.baseline {
		// An UnmarshalJSON method may have derived the value from a dropped field.
		if retained == s.stored || decodeSnapshot(retained, s.info).encoded == encoded {
			return retained, nil
		}
	}
	return mergeUnknownMembers(retained, s.baseline, encoded, s.info)
}
