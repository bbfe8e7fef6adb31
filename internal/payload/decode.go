package payload

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
)

// Decode decodes text as json.Unmarshal does. The empty text gives the zero T,
// and so does an error.
//
// A number that decodes into an empty interface is a float64 if encoding that
// float64 gives the same value, and a json.Number otherwise. This does not
// apply inside an UnmarshalJSON method, which runs its own decoder.
//
// Invalid UTF-8, a lone surrogate escape, and a JSON array that is longer than
// the Go array it decodes into are errors.
func Decode[T any](text string) (T, error) {
	var value T
	if err := decodePointer(text, &value, getTypeInfo(reflect.TypeFor[T]())); err != nil {
		var zero T
		return zero, err
	}
	return value, nil
}

// decodePlan holds the decoder options of one type. An unmarshal function costs
// a lookup for each value, so only the types that need one have one.
type decodePlan struct {
	options jsonv2.Options
	// exactArrayOptions also reject arrays of a different length. They are nil
	// if the type contains no Go array.
	exactArrayOptions jsonv2.Options
}

func buildDecodePlan(root *typeInfo) decodePlan {
	plan := decodePlan{options: strictOptions}
	hasNamedInterface := root.reachesType(func(info *typeInfo) bool {
		return isEmptyInterface(info.goType) && info.goType != anyType
	})
	hasAny := root.reachesType(func(info *typeInfo) bool {
		// An UnmarshalJSONFrom method can decode into an any with these options.
		return info.goType == anyType || (info.goType != numberType && reflect.PointerTo(info.goType).Implements(unmarshalerFromType))
	})
	switch {
	case hasNamedInterface:
		plan.options = jsonv2.JoinOptions(strictOptions, jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(unmarshalNamedInterface)))
	case hasAny:
		plan.options = jsonv2.JoinOptions(strictOptions, jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(unmarshalAny)))
	}
	if root.reachesType(func(info *typeInfo) bool { return info.kind == reflect.Array }) {
		plan.exactArrayOptions = jsonv2.JoinOptions(plan.options, json.UnmarshalArrayFromAnyLength(false))
	}
	return plan
}

// decodePointer decodes text into the zero value that pointer refers to, whose
// type is info.
func decodePointer(text string, pointer any, info *typeInfo) error {
	if text == "" {
		return nil
	}
	plan := info.getDecodePlan()
	if plan.exactArrayOptions != nil {
		if jsonv2.Unmarshal([]byte(text), pointer, plan.exactArrayOptions) == nil {
			return nil
		}
		reflect.ValueOf(pointer).Elem().SetZero()
	}
	cause := jsonv2.Unmarshal([]byte(text), pointer, plan.options)
	if cause == nil && plan.exactArrayOptions != nil {
		// No option accepts short arrays and rejects long ones. The validator does.
		return info.getSchema().validateText(text, false)
	}
	if cause == nil {
		return nil
	}
	// The validator finds the path, which encoding/json omits for syntax errors
	// and custom unmarshalers.
	if err := info.getSchema().validateText(text, true); err != nil {
		return err
	}
	return newPathError(cause)
}

func isEmptyInterface(goType reflect.Type) bool {
	return goType.Kind() == reflect.Interface && goType.NumMethod() == 0
}

func unmarshalAny(decoder *jsontext.Decoder, target *any) (err error) {
	if *target != nil && reflect.TypeOf(*target).Kind() == reflect.Pointer {
		return errors.ErrUnsupported // the default decodes into the pointer
	}
	*target, err = readAny(decoder)
	return err
}

// unmarshalNamedInterface receives a pointer to every decoded value, and handles
// all empty interface types, such as `type Value any`.
func unmarshalNamedInterface(decoder *jsontext.Decoder, pointer any) error {
	target := reflect.ValueOf(pointer).Elem()
	if !isEmptyInterface(target.Type()) {
		return errors.ErrUnsupported
	}
	value := target.Interface()
	if err := unmarshalAny(decoder, &value); err != nil {
		return err
	}
	target.Set(reflect.ValueOf(&value).Elem())
	return nil
}

// readAny reads the next value. The depth limit of decoder bounds the recursion.
func readAny(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindTrue, jsontext.KindFalse:
		return token.Bool(), nil
	case jsontext.KindString:
		return token.String(), nil
	case jsontext.KindNumber:
		return decodeNumber(token.String()), nil
	case jsontext.KindBeginArray:
		return readAnyElements(decoder)
	case jsontext.KindBeginObject:
		return readAnyMembers(decoder)
	default:
		return nil, nil
	}
}

func readAnyElements(decoder *jsontext.Decoder) ([]any, error) {
	elements := []any{}
	for decoder.PeekKind() != jsontext.KindEndArray {
		element, err := readAny(decoder)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	_, err := decoder.ReadToken()
	return elements, err
}

func readAnyMembers(decoder *jsontext.Decoder) (map[string]any, error) {
	members := map[string]any{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return members, err
		}
		name := token.String()
		if members[name], err = readAny(decoder); err != nil {
			return nil, err
		}
	}
}
