package payload

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
)

var uniqueNameOptions = jsonv2.JoinOptions(
	strictOptions,
	jsontext.AllowDuplicateNames(false),
	jsonv2.Deterministic(false),
	json.ReportErrorsWithLegacySemantics(false),
)

// isValueDependent reports whether only a value of the type shows if Encode
// must reject it.
func isValueDependent(info *typeInfo) bool {
	return info.kind == reflect.Interface || (info.kind == reflect.Map && canKeysCollide(info.key))
}

// canKeysCollide reports whether two different map keys can encode to one name.
func canKeysCollide(key *typeInfo) bool {
	if key.kind == reflect.String {
		return false // encoding/json ignores the marshal methods of a string key
	}
	return key.hasValueMarshaler || key.kind == reflect.Interface || key.kind == reflect.Pointer
}

// checkValue checks the dynamic types and the map keys in value. It visits only
// what Marshal has visited, so it terminates if Marshal has succeeded.
func checkValue(value reflect.Value, info *typeInfo, addressable bool) error {
	if !info.needsValueCheck() || info.usesMarshaler(addressable) {
		return nil
	}
	switch info.kind {
	case reflect.Interface:
		return checkDynamicValue(value.Interface())
	case reflect.Pointer:
		if !value.IsNil() {
			return checkValue(value.Elem(), info.element, true)
		}
	case reflect.Slice, reflect.Array:
		for index := range value.Len() {
			if err := checkValue(value.Index(index), info.element, addressable || info.kind == reflect.Slice); err != nil {
				return prependIndex(index, err)
			}
		}
	case reflect.Map:
		return checkMapValue(value, info)
	case reflect.Struct:
		return checkStructValue(value, info, addressable)
	}
	return nil
}

func checkDynamicValue(value any) error {
	switch typed := value.(type) {
	case nil, bool, string, float64, int, int64, json.Number:
	case []any:
		for index, element := range typed {
			if err := checkDynamicValue(element); err != nil {
				return prependIndex(index, err)
			}
		}
	case map[string]any:
		for name, element := range typed {
			if err := checkDynamicValue(element); err != nil {
				return prependName(name, err)
			}
		}
	default:
		info := getTypeInfo(reflect.TypeOf(value))
		if err := info.checkUnaddressable(); err != nil {
			return err
		}
		return checkValue(reflect.ValueOf(value), info, false)
	}
	return nil
}

func checkStructValue(value reflect.Value, info *typeInfo, addressable bool) error {
	for _, field := range info.fields {
		if err := checkFieldValue(value, field, addressable); err != nil {
			return prependName(field.name, err)
		}
	}
	if info.fallback != nil {
		return checkFieldValue(value, info.fallback, addressable)
	}
	return nil
}

func checkFieldValue(parent reflect.Value, field *structField, addressable bool) error {
	if !field.info.needsValueCheck() {
		return nil
	}
	value, nilPointerError := parent.FieldByIndexErr(field.index)
	isEncoded := nilPointerError == nil && (!field.omitZero || !isZeroValue(value))
	if !isEncoded {
		return nil
	}
	return checkValue(value, field.info, addressable || field.pointerDepth > 0)
}

type zeroReporter interface{ IsZero() bool }

var zeroReporterType = reflect.TypeFor[zeroReporter]()

// isZeroValue reports whether the omitzero option omits value.
func isZeroValue(value reflect.Value) bool {
	kind := value.Kind()
	switch {
	case !value.CanInterface():
		return value.IsZero()
	case (kind == reflect.Pointer || kind == reflect.Interface) && value.IsNil():
		return true
	case value.Type().Implements(zeroReporterType):
		holdsNilPointer := kind == reflect.Interface && value.Elem().Kind() == reflect.Pointer && value.Elem().IsNil()
		return holdsNilPointer || value.Interface().(zeroReporter).IsZero()
	case reflect.PointerTo(value.Type()).Implements(zeroReporterType):
		pointer := reflect.New(value.Type())
		pointer.Elem().Set(value)
		return pointer.Interface().(zeroReporter).IsZero()
	default:
		return value.IsZero()
	}
}

func checkMapValue(value reflect.Value, info *typeInfo) error {
	if untyped, ok := reflect.TypeAssert[map[string]any](value); ok {
		return checkDynamicValue(untyped)
	}
	if value.Len() > 1 && canKeysCollide(info.key) {
		if _, err := encodeMapKeys(info.key.goType, value.MapKeys()...); err != nil {
			return err
		}
	}
	if !info.element.needsValueCheck() {
		return nil
	}
	for key, element := range value.Seq2() {
		if err := checkValue(element, info.element, false); err != nil {
			return prependName(encodeMapKey(key), err)
		}
	}
	return nil
}

// encodeMapKeys returns a JSON object that has one member for each key, or an
// error if two keys encode to the same name.
func encodeMapKeys(keyType reflect.Type, keys ...reflect.Value) ([]byte, error) {
	placeholder := reflect.ValueOf(true)
	keySet := reflect.MakeMapWithSize(reflect.MapOf(keyType, placeholder.Type()), len(keys))
	for _, key := range keys {
		keySet.SetMapIndex(key, placeholder)
	}
	data, err := jsonv2.Marshal(keySet.Interface(), uniqueNameOptions)
	if syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return nil, fmt.Errorf("two map keys of type %s encode to the name %s", keyType, quoteExcerpt(syntaxError.JSONPointer.LastToken()))
	}
	return data, err
}

// encodeMapKey returns the member name of key, or "" if key cannot be encoded.
func encodeMapKey(key reflect.Value) string {
	data, err := encodeMapKeys(key.Type(), key)
	if err != nil {
		return ""
	}
	return parseTree(string(data)).children[0].name
}
