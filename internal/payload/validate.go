package payload

import (
	"encoding/base64"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Validate returns an error if [Decode] would reject text for the type that
// schema describes, as far as the type shows it: a type with an UnmarshalJSON
// method accepts any value, and one with an UnmarshalText method any string.
// It never rejects a text that Decode accepts.
//
// schema is a result of [Schema], and may come from an untrusted source. A
// schema that is malformed or longer than 256 KiB accepts any valid JSON. The
// time is linear in the lengths of schema and text.
func Validate(schema, text string) error {
	if text == "" {
		return nil
	}
	return parseSchema(schema).validateText(text, false)
}

// validator reads one JSON text. Each recursive call consumes a token, so the
// depth limit of decoder bounds the recursion, also for a cyclic schema.
type validator struct {
	nodes   []*schemaNode
	decoder *jsontext.Decoder
	// callsUnmarshalers is true while the validator locates an error of Decode.
	callsUnmarshalers bool
}

func (s *schema) validateText(text string, callsUnmarshalers bool) error {
	v := validator{
		nodes:             s.nodes,
		decoder:           jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true)),
		callsUnmarshalers: callsUnmarshalers,
	}
	if err := v.validateValue(s.nodes[0]); err != nil {
		return err
	}
	end := v.decoder.InputOffset()
	if strings.Trim(text[end:], jsonWhitespace) != "" {
		return fmt.Errorf("invalid JSON at offset %d: unexpected text after the top-level value", end)
	}
	return nil
}

func (v *validator) getNode(index *int) *schemaNode {
	if index == nil {
		return acceptAllSchema.nodes[0]
	}
	return v.nodes[*index]
}

func (v *validator) validateValue(node *schemaNode) error {
	// kindAny descends too, to find the path of a syntax error.
	acceptsAll := node.Kind == kindAny && node.customType == nil
	switch v.decoder.PeekKind() {
	case jsontext.KindBeginObject:
		if acceptsAll || node.Kind == kindStruct || node.Kind == kindMap {
			return v.validateMembers(node)
		}
	case jsontext.KindBeginArray:
		if acceptsAll || node.Kind == kindSlice || node.Kind == kindArray || node.Kind == kindBytes {
			return v.validateElements(node)
		}
	}
	value, err := v.decoder.ReadValue()
	if err != nil {
		return describeSyntaxError(err)
	}
	if err := node.validateLeaf(value); err != nil {
		return err
	}
	if !v.callsUnmarshalers || node.customType == nil {
		return nil
	}
	target := reflect.New(node.customType.goType).Interface()
	if err := jsonv2.Unmarshal(value, target, node.customType.getDecodePlan().options); err != nil {
		return newPathError(err)
	}
	return nil
}

func (v *validator) validateMembers(node *schemaNode) error {
	if err := v.skipDelimiter(); err != nil {
		return err
	}
	for v.decoder.PeekKind() != jsontext.KindEndObject {
		quotedName, err := v.decoder.ReadValue()
		if err != nil {
			return describeSyntaxError(err)
		}
		name := unquoteString(string(quotedName))
		if err := v.validateKey(v.getNode(node.Key), quotedName); err != nil {
			return prependName(name, fmt.Errorf("invalid map key: %w", err))
		}
		member := v.getNode(node.Element)
		if index, ok := node.fieldIndex.findName(name); ok {
			member = v.nodes[node.Fields[index].Type]
		}
		if err := v.validateValue(member); err != nil {
			return prependName(name, err)
		}
	}
	return v.skipDelimiter()
}

func (v *validator) validateElements(node *schemaNode) error {
	if err := v.skipDelimiter(); err != nil {
		return err
	}
	for index := 0; v.decoder.PeekKind() != jsontext.KindEndArray; index++ {
		if node.Kind == kindArray && index >= node.Size && v.decoder.PeekKind() != jsontext.KindInvalid {
			return fmt.Errorf("array has more than %d elements", node.Size)
		}
		if err := v.validateValue(v.getNode(node.Element)); err != nil {
			return prependIndex(index, err)
		}
	}
	return v.skipDelimiter()
}

func (v *validator) skipDelimiter() error {
	if _, err := v.decoder.ReadToken(); err != nil {
		return describeSyntaxError(err)
	}
	return nil
}

func describeSyntaxError(err error) error {
	if syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON at offset %d: %w", syntaxError.ByteOffset, syntaxError.Err)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("invalid JSON: %w", err)
}

func (v *validator) validateKey(node *schemaNode, quotedName jsontext.Value) error {
	if !v.callsUnmarshalers || node.customType == nil {
		return node.validateLeaf(quotedName)
	}
	_, err := decodeMapKey(string(quotedName), node.customType)
	return err
}

// decodeMapKey decodes a JSON string as a map key of type info.
func decodeMapKey(quotedName string, info *typeInfo) (reflect.Value, error) {
	keySet := reflect.New(reflect.MapOf(info.goType, reflect.TypeFor[bool]()))
	if err := jsonv2.Unmarshal([]byte("{"+quotedName+":true}"), keySet.Interface(), strictOptions); err != nil {
		return reflect.Value{}, err
	}
	return keySet.Elem().MapKeys()[0], nil
}

// validateLeaf validates a value that the validator does not descend into.
func (n *schemaNode) validateLeaf(value jsontext.Value) error {
	if n.Kind == kindUnsettable {
		return errors.New("cannot set a field behind an embedded pointer to an unexported struct type")
	}
	if value.Kind() != jsontext.KindNull && !n.acceptsLeaf(value) {
		return fmt.Errorf("expected %s, got %s", n.describeExpected(), formatExcerpt(string(value)))
	}
	return nil
}

func (n *schemaNode) acceptsLeaf(value jsontext.Value) bool {
	kind := value.Kind()
	switch n.Kind {
	case kindBool, kindInt, kindUint, kindFloat, kindString:
		if !n.Quoted {
			return n.acceptsLiteral(string(value))
		}
		if kind != jsontext.KindString {
			return false
		}
		literal := unquoteString(string(value))
		return literal == "null" || n.acceptsLiteral(literal)
	case kindNumber:
		if kind == jsontext.KindString {
			return isNumberLiteral(unquoteString(string(value)))
		}
		return kind == jsontext.KindNumber && !n.Quoted
	case kindTime:
		return jsonv2.Unmarshal(value, new(time.Time), strictOptions) == nil
	case kindBytes:
		if kind != jsontext.KindString {
			return false
		}
		_, err := base64.StdEncoding.DecodeString(unquoteString(string(value)))
		return err == nil
	case kindSlice, kindArray, kindMap, kindStruct, kindNull:
		return false
	default:
		return true
	}
}

// acceptsLiteral checks a JSON value, or the content of a quoted one.
func (n *schemaNode) acceptsLiteral(literal string) bool {
	var err error
	switch n.Kind {
	case kindBool:
		return literal == "true" || literal == "false"
	case kindInt:
		_, err = strconv.ParseInt(literal, 10, n.Size)
	case kindUint:
		_, err = strconv.ParseUint(literal, 10, n.Size)
	case kindFloat:
		_, err = strconv.ParseFloat(literal, n.Size)
	default:
		if !n.Quoted {
			return literal[0] == '"'
		}
		_, err = jsontext.AppendUnquote(nil, literal)
	}
	return err == nil
}

func isNumberLiteral(text string) bool {
	value := jsontext.Value(text)
	return value.Kind() == jsontext.KindNumber && strings.Trim(text, jsonWhitespace) == text && value.IsValid()
}

func (n *schemaNode) describeExpected() string {
	var expected string
	switch n.Kind {
	case kindBool:
		expected = "a boolean"
	case kindInt:
		expected = fmt.Sprintf("an integer (int%d)", n.Size)
	case kindUint:
		expected = fmt.Sprintf("a non-negative integer (uint%d)", n.Size)
	case kindFloat:
		expected = fmt.Sprintf("a number (float%d)", n.Size)
	case kindNumber:
		expected = "a number"
	case kindString:
		expected = "a string"
	case kindTime:
		return "an RFC 3339 timestamp"
	case kindBytes:
		return "a base64 string"
	case kindSlice, kindArray:
		return "an array"
	case kindMap, kindStruct:
		return "an object"
	default:
		return "null (the Go type is a non-empty interface or has no JSON representation)"
	}
	if n.Quoted {
		return expected + " inside a string"
	}
	return expected
}
