package payload

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	// strictOptions are the rules of encoding/json, except that invalid UTF-8
	// and lone surrogate escapes are errors instead of U+FFFD.
	strictOptions = jsonv2.JoinOptions(json.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false))

	rawMessageOptions = jsonv2.JoinOptions(strictOptions, jsonv2.WithMarshalers(jsonv2.MarshalToFunc(writeRawMessage)))
)

// Encode returns the same text as json.Marshal(&value), or an error if that
// text would not represent value:
//
//   - a string, a map key or the output of a custom marshaler is not valid UTF-8;
//   - two keys of a map encode to the same name;
//   - [CheckType] rejects T, or the dynamic type of a value in an interface.
//
// A json.RawMessage may contain duplicate names and lone surrogate escapes.
func Encode[T any](value T) (string, error) {
	return encodePointer(&value, getTypeInfo(reflect.TypeFor[T]()))
}

// encodePointer encodes the value that pointer refers to, whose type is info.
func encodePointer(pointer any, info *typeInfo) (string, error) {
	if err := info.checkAddressable(); err != nil {
		return "", err
	}
	data, err := jsonv2.Marshal(pointer, strictOptions)
	if err != nil {
		if data, err = marshalWithPath(pointer); err != nil {
			return "", err
		}
	}
	// The check follows Marshal, which rejects cyclic values.
	if info.needsValueCheck() {
		if err := checkValue(reflect.ValueOf(pointer).Elem(), info, true); err != nil {
			return "", err
		}
	}
	return string(data), nil
}

// marshalWithPath repeats a failed Marshal with an explicit encoder, whose
// state gives the path that the errors of encoding/json lack. It succeeds if
// the only cause was a lone surrogate escape in a RawMessage.
func marshalWithPath(pointer any) ([]byte, error) {
	var output bytes.Buffer
	encoder := jsontext.NewEncoder(&output, rawMessageOptions)
	cause := jsonv2.MarshalEncode(encoder, pointer)
	if cause == nil {
		return bytes.TrimSuffix(output.Bytes(), []byte("\n")), nil
	}

	// StackPointer has one token for each open container that is not empty.
	tokens := slices.Collect(encoder.StackPointer().Tokens())
	var err error = newPathError(simplifyEncodeError(cause))
	for depth := encoder.StackDepth(); depth > 0; depth-- {
		kind, tokenCount := encoder.StackIndex(depth)
		isInnermost := depth == encoder.StackDepth()
		switch {
		case kind == jsontext.KindBeginArray && isInnermost:
			err = prependIndex(int(tokenCount), err)
		case kind == jsontext.KindBeginArray:
			err = prependIndex(int(tokenCount)-1, err)
		case isInnermost && tokenCount%2 == 0:
			err = prependSegment("[key]", err)
		case depth <= len(tokens):
			err = prependName(tokens[depth-1], err)
		}
	}
	return nil, err
}

var errInvalidUTF8 = errors.New("invalid UTF-8")

// simplifyEncodeError replaces the syntax error for a Go string with invalid
// UTF-8, whose message describes a JSON input that does not exist, and removes
// the wrapper around an error of writeRawMessage.
func simplifyEncodeError(err error) error {
	marshalerError, isCustom := errors.AsType[*json.MarshalerError](err)
	switch {
	case isCustom && marshalerError.Type == reflect.PointerTo(rawMessageType):
		return marshalerError.Err
	case !isCustom && strings.Contains(err.Error(), "invalid UTF-8"):
		return errInvalidUTF8
	default:
		return err
	}
}

func writeRawMessage(encoder *jsontext.Encoder, message json.RawMessage) error {
	if !utf8.Valid(message) {
		return errInvalidUTF8
	}
	return jsonv2.MarshalEncode(encoder, &message, jsontext.AllowInvalidUTF8(true), jsonv2.WithMarshalers(nil))
}
