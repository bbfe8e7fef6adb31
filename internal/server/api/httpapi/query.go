package httpapi

import (
	"encoding"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// noQuery is the query type of an endpoint whose only query parameter is taskhub.
type noQuery struct{}

// decodeQuery parses rawQuery into the struct target, by the `query` tags of its fields. A field is a string, a bool,
// a []string or an encoding.TextUnmarshaler. An empty value leaves the field at its zero value.
//
// An unknown parameter is an error, so that a misspelled signal=true does not turn a signal into a call.
func decodeQuery(rawQuery string, target reflect.Value) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return newBadRequest("the query is malformed: %v", err)
	}
	for name, values := range query {
		field, err := findQueryField(target, name)
		if err != nil {
			return err
		}
		isBare := slices.Contains(strings.Split(rawQuery, "&"), name) // as in ?signal, without a =
		if err := setQueryField(field, values, isBare); err != nil {
			return newBadRequest("the query parameter %s: %v", name, err)
		}
	}
	return nil
}

// findQueryField returns a pointer to the field of target that has the tag name.
func findQueryField(target reflect.Value, name string) (any, error) {
	if name == protocol.HubHeader {
		return new(string), nil // Guard.Identify has read the value
	}
	names := []string{protocol.HubHeader}
	for field, value := range target.Fields() {
		if field.Tag.Get("query") == name {
			return value.Addr().Interface(), nil
		}
		names = append(names, field.Tag.Get("query"))
	}
	return nil, newBadRequest("unknown query parameter %.60q: this endpoint accepts only %s",
		name, strings.Join(names, ", "))
}

func setQueryField(field any, values []string, isBare bool) (err error) {
	_, isBool := field.(*bool)
	list, isList := field.(*[]string)
	switch {
	case len(values) > 1 && !isList:
		return errors.New("it is given more than once")
	case isBare && !isBool:
		return errors.New("it needs a value")
	case isList:
		*list = slices.DeleteFunc(values, func(value string) bool { return value == "" })
		return nil
	case isBare:
		values[0] = "true"
	case values[0] == "":
		return nil
	}
	switch field := field.(type) {
	case *string:
		*field = values[0]
	case *bool:
		if *field, err = strconv.ParseBool(values[0]); err != nil {
			return fmt.Errorf("%.40q is not true or false", values[0])
		}
	default:
		return field.(encoding.TextUnmarshaler).UnmarshalText([]byte(values[0]))
	}
	return nil
}
