package cache

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

type formatter func(reflect.Value) (string, error)

// newParameterFormatter returns a function that gives different parameters different texts.
func newParameterFormatter[P any]() (func(P) (string, error), error) {
	if plain, ok := any(func(p string) (string, error) { return p, nil }).(func(P) (string, error)); ok {
		return plain, nil
	}
	f, err := newFormatter(reflect.TypeFor[P]())
	return func(p P) (string, error) { return f(reflect.ValueOf(p)) }, err
}

func newFormatter(t reflect.Type) (formatter, error) {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface:
		return nil, errors.New(t.String() + " can be nil; use a value")
	case t.Kind() == reflect.String:
		return func(v reflect.Value) (string, error) { return v.String(), nil }, nil
	case t.Kind() == reflect.Bool:
		return func(v reflect.Value) (string, error) { return strconv.FormatBool(v.Bool()), nil }, nil
	case zero.CanInt() || zero.CanUint():
		return func(v reflect.Value) (string, error) { return formatNumber(v), nil }, nil
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && !mayInheritText(t):
		return func(v reflect.Value) (string, error) {
			text, err := v.Interface().(encoding.TextMarshaler).MarshalText()
			return string(text), err
		}, nil
	case t.Kind() == reflect.Struct:
		return newStructFormatter(t)
	}
	return nil, fmt.Errorf("%v is not a string, an integer, a bool, a TextMarshaler or a struct of those", t)
}

// mayInheritText detects a struct such as {time.Time; City string}, whose promoted MarshalText omits City.
func mayInheritText(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Anonymous {
				return true
			}
		}
	}
	return false
}

// fieldEscaper keeps ("a:b", "c") apart from ("a", "b:c").
var fieldEscaper = strings.NewReplacer("%", "%25", ":", "%3A")

func newStructFormatter(t reflect.Type) (formatter, error) {
	var formats []formatter
	for field := range t.Fields() {
		if !field.IsExported() {
			return nil, fmt.Errorf("the field %s of %v is not exported", field.Name, t)
		}
		f, err := newFormatter(field.Type)
		if err != nil {
			return nil, fmt.Errorf("the field %s: %w", field.Name, err)
		}
		formats = append(formats, f)
	}
	return func(v reflect.Value) (string, error) {
		texts := make([]string, 0, 4)
		for i, f := range formats {
			text, err := f(v.Field(i))
			if err != nil {
				return "", err
			}
			texts = append(texts, fieldEscaper.Replace(text))
		}
		return strings.Join(texts, ":"), nil
	}, nil
}
