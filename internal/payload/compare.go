package payload

import (
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Compare checks that replayed, which the current version of T has encoded, is
// equivalent to recorded, which an earlier version has encoded. It returns nil,
// or the first difference, such as
//
//	items[2].sku was "a" and is now "b"
//
// Compare ignores struct fields that T no longer has and struct fields that are
// absent in recorded. A field with omitempty that was zero is absent too, so a
// change from zero to another value goes undetected for such a field. A field
// that is not zero in recorded and absent in replayed is a difference.
//
// Values of time.Time are compared as instants, and null equals an empty slice
// or map. Map keys, array lengths, and everything inside an interface, a
// json.RawMessage or a custom marshaler must be equal as JSON values: member
// order, escapes and the spelling of numbers are irrelevant. The empty text
// stands for {} if the other text is an object, and for null otherwise.
func Compare[T any](recorded, replayed string) error {
	if recorded == replayed {
		return nil
	}
	recordedRoot, err := parseInput(recorded, replayed)
	if err != nil {
		return fmt.Errorf("recorded input: %w", err)
	}
	replayedRoot, err := parseInput(replayed, recorded)
	if err != nil {
		return fmt.Errorf("replayed input: %w", err)
	}
	err = compareNodes(recordedRoot, replayedRoot, getTypeInfo(reflect.TypeFor[T]()), true)
	if err == nil {
		return nil
	}
	if located, ok := errors.AsType[*pathError](err); ok {
		return fmt.Errorf("%s %w", located.formatPath(), located.cause)
	}
	switch {
	case recorded == "":
		err = newDifference(nil, replayedRoot)
	case replayed == "":
		err = newDifference(recordedRoot, nil)
	}
	return fmt.Errorf("the value %w", err)
}

// parseInput parses text, or its substitute if text is empty.
func parseInput(text, otherText string) (*jsonNode, error) {
	switch {
	case text == "" && strings.HasPrefix(strings.TrimLeft(otherText, jsonWhitespace), "{"):
		return parseTree("{}"), nil
	case text == "":
		return parseTree("null"), nil
	case !json.Valid([]byte(text)):
		return nil, cmp.Or(acceptAllSchema.validateText(text, false), errors.New("invalid JSON"))
	default:
		return parseTree(text), nil
	}
}

// newDifference describes two different values. Nil is an absent value.
func newDifference(recorded, replayed *jsonNode) error {
	return fmt.Errorf("was %s and is now %s", describeNode(recorded), describeNode(replayed))
}

func describeNode(node *jsonNode) string {
	if node == nil {
		return "absent"
	}
	// Compact cannot fail for valid JSON with these options.
	compact := jsontext.Value(node.text)
	_ = compact.Compact(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return formatExcerpt(string(compact))
}

// compareNodes compares two values of type info. A nil info compares exactly.
func compareNodes(recorded, replayed *jsonNode, info *typeInfo, addressable bool) error {
	if recorded.text == replayed.text {
		return nil
	}
	if info != nil {
		addressable = addressable || info.kind == reflect.Pointer
		info = info.dereferencePointers()
		if info.goType == timeType && areInstantsEqual(recorded, replayed) {
			return nil
		}
		if info.usesMarshaler(addressable) {
			info = nil
		} else if isEmptyCollection(recorded, info) && isEmptyCollection(replayed, info) {
			return nil
		}
	}
	switch {
	case recorded.isObject() && replayed.isObject():
		return compareObjects(recorded, replayed, info, addressable)
	case recorded.isArray() && replayed.isArray():
		return compareArrays(recorded, replayed, info, addressable)
	case recorded.isNumber() && replayed.isNumber() && areNumbersEqual(recorded.text, replayed.text):
		return nil
	case recorded.isString() && replayed.isString() && unquoteString(recorded.text) == unquoteString(replayed.text):
		return nil
	default:
		return newDifference(recorded, replayed)
	}
}

func isEmptyCollection(node *jsonNode, info *typeInfo) bool {
	switch info.kind {
	case reflect.Slice:
		return node.isZeroLiteral() && (node.isNull() || node.isArray() || (node.isString() && info.isByteSlice()))
	case reflect.Map:
		return node.isZeroLiteral() && (node.isNull() || node.isObject())
	default:
		return false
	}
}

func areInstantsEqual(recorded, replayed *jsonNode) bool {
	recordedTime, isRecordedValid := parseTimestamp(recorded)
	replayedTime, isReplayedValid := parseTimestamp(replayed)
	return isRecordedValid && isReplayedValid && recordedTime.Equal(replayedTime)
}

func parseTimestamp(node *jsonNode) (timestamp time.Time, ok bool) {
	if !node.isString() || len(node.text) < len(`"2006-01-02T15:04:05Z"`) || node.text[len(`"2006`)] != '-' {
		return time.Time{}, false
	}
	timestamp, err := time.Parse(time.RFC3339, unquoteString(node.text))
	return timestamp, err == nil
}

func compareArrays(recorded, replayed *jsonNode, info *typeInfo, addressable bool) error {
	if len(recorded.children) != len(replayed.children) {
		return fmt.Errorf("had length %d and now has length %d", len(recorded.children), len(replayed.children))
	}
	var element *typeInfo
	if info != nil && (info.kind == reflect.Slice || info.kind == reflect.Array) {
		element = info.element
		addressable = addressable || info.kind == reflect.Slice
	}
	for index, child := range recorded.children {
		if err := compareNodes(child, replayed.children[index], element, addressable); err != nil {
			return prependIndex(index, err)
		}
	}
	return nil
}

func compareObjects(recorded, replayed *jsonNode, info *typeInfo, addressable bool) error {
	switch {
	case info != nil && info.kind == reflect.Struct:
		return compareStructs(recorded, replayed, info, addressable)
	case info != nil && info.kind == reflect.Map:
		return compareEntries(recorded.children, replayed.children, info.element)
	default:
		return compareEntries(recorded.children, replayed.children, nil)
	}
}

// compareEntries compares members whose names must match exactly.
func compareEntries(recorded, replayed []*jsonNode, element *typeInfo) error {
	recordedIndex := indexMembers(recorded)
	replayedIndex := indexMembers(replayed)
	for _, member := range recorded {
		if recordedIndex.findMember(member.name) != member {
			continue // a later duplicate overrides member
		}
		counterpart := replayedIndex.findMember(member.name)
		if counterpart == nil {
			return prependName(member.name, newDifference(member, nil))
		}
		if err := compareNodes(member, counterpart, element, false); err != nil {
			return prependName(member.name, err)
		}
	}
	for _, member := range replayed {
		if recordedIndex.findMember(member.name) == nil {
			return prependName(member.name, newDifference(nil, member))
		}
	}
	return nil
}

func compareStructs(recorded, replayed *jsonNode, info *typeInfo, addressable bool) error {
	recordedFields, recordedOthers := groupMembersByField(recorded, info)
	replayedFields, replayedOthers := groupMembersByField(replayed, info)
	for index, field := range info.fields {
		var err error
		switch recordedField, replayedField := recordedFields[index], replayedFields[index]; {
		case recordedField == nil:
		case replayedField != nil:
			err = compareNodes(recordedField, replayedField, field.info, addressable || field.pointerDepth > 0)
		case !isZeroField(recordedField, field):
			err = newDifference(recordedField, nil)
		}
		if err != nil {
			return prependName(field.name, err)
		}
	}
	if info.fallback != nil {
		return compareEntries(recordedOthers, replayedOthers, info.getFallbackElement())
	}
	return nil
}

// groupMembersByField returns the member for each of info.fields, or nil, and
// the members that match no field. A member with the exact name takes
// precedence, because a removed field can differ from a current one in case only.
func groupMembersByField(object *jsonNode, info *typeInfo) (byField, others []*jsonNode) {
	byField = make([]*jsonNode, len(info.fields))
	for _, member := range object.children {
		index, ok := info.fieldIndex.findName(member.name)
		if !ok {
			others = append(others, member)
			continue
		}
		fieldName := info.fields[index].name
		if previous := byField[index]; previous == nil || previous.name != fieldName || member.name == fieldName {
			byField[index] = member
		}
	}
	return byField, others
}

func isZeroField(node *jsonNode, field *structField) bool {
	if field.quoted && node.isString() && field.info.kind != reflect.Pointer {
		if literal := unquoteString(node.text); json.Valid([]byte(literal)) {
			node = parseTree(literal)
		}
	}
	return isZeroNode(node, field.info)
}

// isZeroNode reports whether node is a value of type info that omitempty or
// omitzero omits. A pointer to a zero value is not zero.
func isZeroNode(node *jsonNode, info *typeInfo) bool {
	switch {
	case node.isNull():
		return true
	case info.kind == reflect.Interface || info.goType == rawMessageType:
		return false
	case info.hasMarshaler || info.goType.Implements(zeroReporterType) || reflect.PointerTo(info.goType).Implements(zeroReporterType):
		target := reflect.New(info.goType)
		if decodePointer(node.text, target.Interface(), info) != nil {
			return node.isZeroLiteral()
		}
		value := target.Elem()
		return isZeroValue(value) || ((info.kind == reflect.Slice || info.kind == reflect.Map) && value.Len() == 0) ||
			(info.goType == numberType && node.isZeroLiteral())
	case info.kind == reflect.Pointer:
		return isEmptyCollection(node, info.dereferencePointers())
	case info.kind == reflect.Struct && node.isObject():
		return !slices.ContainsFunc(node.children, func(member *jsonNode) bool {
			if field := info.findField(member.name); field != nil {
				return !isZeroField(member, field)
			}
			return info.fallback != nil
		})
	case info.kind == reflect.Array && node.isArray():
		return !slices.ContainsFunc(node.children, func(element *jsonNode) bool { return !isZeroNode(element, info.element) })
	default:
		return node.isZeroLiteral()
	}
}
