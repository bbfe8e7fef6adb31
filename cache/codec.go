package cache

import (
	"encoding/json"
	"reflect"
	"strconv"
)

// codec turns values into what is stored. The cache in process uses it too, so that callers never
// share memory, and moving to Redis changes nothing.
type codec[V any] struct {
	encode func(V) (string, error)
	decode func(string) (V, error)
}

func newCodec[V any]() codec[V] {
	t := reflect.TypeFor[V]()
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return newPlainCodec[V](reflect.Value.String, func(v reflect.Value, text string) error {
			v.SetString(text)
			return nil
		})
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return newPlainCodec[V](func(v reflect.Value) string { return string(v.Bytes()) }, func(v reflect.Value, text string) error {
			v.SetBytes([]byte(text))
			return nil
		})
	case zero.CanInt() || zero.CanUint() || zero.CanFloat():
		return newPlainCodec[V](formatNumber, parseNumber)
	}
	return codec[V]{
		encode: func(value V) (string, error) {
			text, err := json.Marshal(&value) // a pointer, or a MarshalJSON on *V would be missed
			return string(text), err
		},
		decode: func(text string) (value V, err error) {
			err = json.Unmarshal([]byte(text), &value)
			return value, err
		},
	}
}

func newPlainCodec[V any](format func(reflect.Value) string, parse func(reflect.Value, string) error) codec[V] {
	return codec[V]{
		encode: func(value V) (string, error) { return format(reflect.ValueOf(value)), nil },
		decode: func(text string) (value V, err error) {
			err = parse(reflect.ValueOf(&value).Elem(), text)
			return value, err
		},
	}
}

func formatNumber(v reflect.Value) string {
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	}
	return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
}

func parseNumber(v reflect.Value, text string) error {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err
	}
	n, err := strconv.ParseFloat(text, v.Type().Bits())
	v.SetFloat(n)
	return err
}
