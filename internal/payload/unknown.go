package payload

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// unknownTree holds the unknown members of one object or array of the stored
// text and of its descendants. A value without any has a nil tree.
type unknownTree struct {
	// declared is the Go type of the value, or nil inside a type whose marshal
	// and unmarshal methods both replace the default representation.
	declared *typeInfo
	baseline *jsonNode // the value as the Go type encodes it
	// isCustom is true in and below a type with a marshal or unmarshal method.
	isCustom bool

	members  []*jsonNode     // unknown members of this object
	branches []unknownBranch // known members that contain unknown members
	elements []*unknownTree  // of an array, by index in baseline
}

type unknownBranch struct {
	name       string // as the Go type encodes it
	quotedName string
	field      *structField // nil unless the object is a declared struct
	tree       *unknownTree
}

// collectUnknownMembers returns the members of stored that decoding into
// declared discards. insideCustom is true below a custom marshal or unmarshal
// method, which may have reordered or filtered the elements of an array.
func collectUnknownMembers(stored, baseline *jsonNode, declared *typeInfo, insideCustom bool) (*unknownTree, error) {
	if len(stored.children) == 0 || stored.getKind() != baseline.getKind() || stored.text == baseline.text {
		return nil, nil
	}
	tree := &unknownTree{baseline: baseline}
	if declared != nil {
		tree.declared = declared.dereferencePointers()
		if tree.declared.kind == reflect.Interface || tree.declared.goType == rawMessageType {
			return nil, nil
		}
		insideCustom = insideCustom || tree.declared.hasMarshaler || tree.declared.hasJSONUnmarshaler
	}
	tree.isCustom = insideCustom
	var err error
	if stored.isArray() {
		err = tree.collectElements(stored)
	} else {
		err = tree.collectMembers(stored)
	}
	if err != nil || (tree.members == nil && tree.branches == nil && tree.elements == nil) {
		return nil, err
	}
	return tree, nil
}

// getLayout returns the type whose fields or elements describe the JSON value,
// or nil if only the baseline shows which members are known.
func (t *unknownTree) getLayout() *typeInfo {
	if t.declared == nil || (t.declared.hasMarshaler && t.declared.hasJSONUnmarshaler) {
		return nil
	}
	isObjectType := t.declared.kind == reflect.Struct || t.declared.kind == reflect.Map
	if isObjectType != t.baseline.isObject() {
		return nil
	}
	return t.declared
}

func (t *unknownTree) collectMembers(stored *jsonNode) error {
	layout := t.getLayout()
	storedIndex := indexMembers(stored.children)
	baselineIndex := indexMembers(t.baseline.children)
	for _, member := range stored.children {
		var counterpart *jsonNode
		var field *structField
		var memberType *typeInfo
		if layout != nil {
			field = layout.findField(member.name)
		}
		switch {
		case field != nil:
			memberType = field.info
			counterpart = baselineIndex.findMember(field.name)
			if counterpart == nil && len(member.children) > 0 {
				counterpart = newOmittedMember(field, member.quotedName)
			}
		case layout != nil && layout.kind == reflect.Map:
			memberType = layout.element
			counterpart = baselineIndex.findMember(member.name)
			if counterpart == nil {
				counterpart = baselineIndex.findMember(normalizeMapKey(member, layout.key))
			}
		case layout != nil && layout.fallback != nil:
			memberType = layout.getFallbackElement()
			counterpart = baselineIndex.findMember(member.name)
		default:
			if t.isCustom {
				counterpart = baselineIndex.findFoldedMember(member.name)
			}
			if counterpart == nil {
				t.members = append(t.members, member)
			}
		}
		if counterpart == nil || len(member.children) == 0 || storedIndex.findMember(member.name) != member {
			continue
		}
		subtree, err := collectUnknownMembers(member, counterpart, memberType, t.isCustom)
		if err != nil {
			return prependName(counterpart.name, err)
		}
		if subtree != nil {
			t.branches = append(t.branches, unknownBranch{name: counterpart.name, quotedName: counterpart.quotedName, field: field, tree: subtree})
		}
	}
	return nil
}

// normalizeMapKey returns the name that the key of member has after a round
// trip, such as "7" for the integer key "007".
func normalizeMapKey(member *jsonNode, key *typeInfo) string {
	value, err := decodeMapKey(member.quotedName, key)
	if err != nil {
		return member.name
	}
	return encodeMapKey(value)
}

// newOmittedMember returns a member that decodes as the absence of field does,
// to hold unknown members of a struct or an array that omitzero has omitted. It
// returns nil for other types, whose omission means that they were removed.
func newOmittedMember(field *structField, quotedName string) *jsonNode {
	member := parseTree(formatZeroSkeleton(field.info))
	if member.isNull() {
		return nil
	}
	member.name = field.name
	member.quotedName = quotedName
	return member
}

func formatZeroSkeleton(info *typeInfo) string {
	switch info.kind {
	case reflect.Struct:
		return "{}"
	case reflect.Array:
		return "[" + strings.Join(slices.Repeat([]string{formatZeroSkeleton(info.element)}, info.goType.Len()), ",") + "]"
	default:
		return "null"
	}
}

func (t *unknownTree) collectElements(stored *jsonNode) error {
	var elementType *typeInfo
	if layout := t.getLayout(); layout != nil {
		elementType = layout.element
	}
	var targets []int
	if t.isCustom {
		var err error
		if targets, err = alignStoredElements(stored.children, t.baseline.children); err != nil {
			return err
		}
	}
	for index, element := range stored.children {
		target := index
		if targets != nil {
			target = targets[index]
		}
		if target == unmatched || target >= len(t.baseline.children) {
			continue
		}
		subtree, err := collectUnknownMembers(element, t.baseline.children[target], elementType, t.isCustom)
		if err != nil {
			return prependIndex(index, err)
		}
		if subtree == nil {
			continue
		}
		if t.elements == nil {
			t.elements = make([]*unknownTree, len(t.baseline.children))
		}
		t.elements[target] = subtree
	}
	return nil
}

// getFirstName returns the dotted name of one unknown member of t.
func (t *unknownTree) getFirstName() string {
	switch {
	case len(t.members) > 0:
		return t.members[0].name
	case len(t.branches) > 0:
		return t.branches[0].name + "." + t.branches[0].tree.getFirstName()
	default:
		return cmp.Or(t.elements...).getFirstName()
	}
}

// formatSignature returns a string that is equal for trees with equal unknown
// members.
func (t *unknownTree) formatSignature() string {
	var parts []string
	for _, member := range t.members {
		parts = append(parts, member.quotedName+":"+member.text)
	}
	for _, branch := range t.branches {
		parts = append(parts, branch.quotedName+branch.tree.formatSignature())
	}
	for index, element := range t.elements {
		if element != nil {
			parts = append(parts, fmt.Sprint(index, element.formatSignature()))
		}
	}
	slices.Sort(parts)
	return "(" + strings.Join(parts, ",") + ")"
}
