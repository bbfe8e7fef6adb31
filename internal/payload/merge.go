package payload

import (
	"fmt"
	"reflect"
	"slices"
)

// mergeUnknownMembers is a three-way merge. It returns updated together with
// the members of stored that decoding into info discards. baseline is the
// encoding of the decoded stored text, and updated that of the changed value.
func mergeUnknownMembers(stored, baseline, updated string, info *typeInfo) (string, error) {
	tree, err := collectUnknownMembers(parseTree(stored), parseTree(baseline), info, false)
	if err != nil || tree == nil {
		return updated, err
	}
	root := parseTree(updated)
	var m merger
	if err := m.mergeValue(tree, root); err != nil {
		return "", err
	}
	return renderNode(root), nil
}

// merger adds unknown members to the tree of the updated text.
type merger struct {
	added []*jsonNode
}

func (m *merger) mergeValue(tree *unknownTree, target *jsonNode) error {
	if target.getKind() != tree.baseline.getKind() {
		return nil // a nil pointer, slice or map
	}
	firstAdded := len(m.added)
	var err error
	if target.isArray() {
		err = m.mergeElements(tree, target)
	} else {
		err = m.mergeMembers(tree, target)
	}
	if err != nil || len(m.added) == firstAdded {
		return err
	}
	target.modified = true
	if tree.declared != nil && tree.declared.hasJSONUnmarshaler {
		return excludeConsumedMembers(target, m.added[firstAdded:], tree.declared)
	}
	return nil
}

func (m *merger) mergeMembers(tree *unknownTree, target *jsonNode) error {
	targetIndex := indexMembers(target.children)
	for _, branch := range tree.branches {
		child := targetIndex.findMember(branch.name)
		if child == nil {
			var err error
			if child, err = restoreOmittedMember(branch, target, tree.declared); err != nil {
				return prependName(branch.name, err)
			}
		}
		if child == nil {
			continue
		}
		if err := m.mergeValue(branch.tree, child); err != nil {
			return prependName(branch.name, err)
		}
	}
	// A custom marshaler can emit a member that it omitted from the baseline.
	for _, member := range tree.members {
		if !tree.isCustom || targetIndex.findFoldedMember(member.name) == nil {
			target.children = append(target.children, member)
			m.added = append(m.added, member)
		}
	}
	return nil
}

// restoreOmittedMember adds to parent the member for branch that omitzero has
// omitted. It returns nil if the operation has removed the value instead.
func restoreOmittedMember(branch unknownBranch, parent *jsonNode, parentType *typeInfo) (*jsonNode, error) {
	field := branch.field
	if field == nil || !field.omitZero || !hasEmbeddedPointerMember(parent, parentType, field) {
		return nil, nil
	}
	member := newOmittedMember(field, branch.quotedName)
	if member == nil {
		return nil, nil
	}
	if decoded := decodeSnapshot(member.text, field.info); !decoded.value.IsValid() || !decoded.value.Elem().IsZero() {
		return nil, fmt.Errorf("%w: cannot preserve unknown field %s because omitzero omits the value and %s does not decode as zero",
			ErrAmbiguousMerge, quoteExcerpt(branch.tree.getFirstName()), formatExcerpt(member.text))
	}
	parent.children = append(parent.children, member)
	return member, nil
}

// hasEmbeddedPointerMember reports whether a member of parent shows that the
// embedded pointer to field is not nil. It is true without such a pointer.
func hasEmbeddedPointerMember(parent *jsonNode, parentType *typeInfo, field *structField) bool {
	pointerIndex := field.index[:field.pointerDepth]
	return len(pointerIndex) == 0 || slices.ContainsFunc(parent.children, func(member *jsonNode) bool {
		sibling := parentType.findField(member.name)
		return sibling != nil && len(sibling.index) > len(pointerIndex) && slices.Equal(sibling.index[:len(pointerIndex)], pointerIndex)
	})
}

func (m *merger) mergeElements(tree *unknownTree, target *jsonNode) error {
	targets, err := alignElements(tree.baseline.children, target.children, func(index int) unknownData {
		if tree.elements[index] == nil {
			return nil
		}
		return tree.elements[index]
	})
	if err != nil {
		return err
	}
	for index, subtree := range tree.elements {
		if subtree == nil || targets[index] == unmatched {
			continue
		}
		if err := m.mergeValue(subtree, target.children[targets[index]]); err != nil {
			return prependIndex(targets[index], err)
		}
	}
	return nil
}

// snapshot is a decoded text. The zero snapshot stands for a decoding error.
type snapshot struct {
	value   reflect.Value // pointer to the value
	encoded string        // "" if value does not encode
}

func decodeSnapshot(text string, info *typeInfo) snapshot {
	pointer := reflect.New(info.goType)
	if decodePointer(text, pointer.Interface(), info) != nil {
		return snapshot{}
	}
	encoded, _ := encodePointer(pointer.Interface(), info)
	return snapshot{value: pointer, encoded: encoded}
}

// isEquivalent accepts either kind of equality: a marshaler may iterate over a
// map in random order, and an unmarshaler may keep its input in an unexported field.
func (s snapshot) isEquivalent(other snapshot) bool {
	if !s.value.IsValid() || !other.value.IsValid() {
		return false
	}
	return (s.encoded != "" && s.encoded == other.encoded) || reflect.DeepEqual(s.value.Interface(), other.value.Interface())
}

// excludeConsumedMembers excludes those added members that change the result of
// the unmarshal method of info for target, typically because it migrates them.
func excludeConsumedMembers(target *jsonNode, added []*jsonNode, info *typeInfo) error {
	expected := decodeSnapshot(target.text, info)
	isValuePreserved := func() bool { return expected.isEquivalent(decodeSnapshot(renderNode(target), info)) }
	if !expected.value.IsValid() || isValuePreserved() {
		return nil // Save reports a text that does not decode
	}

	// Members with one name are tested together, so that the number of decodes
	// does not grow with the length of a slice.
	var groups [][]*jsonNode
	groupIndexes := map[string]int{}
	for _, member := range added {
		if member.excluded {
			continue
		}
		index, ok := groupIndexes[member.name]
		if !ok {
			index = len(groups)
			groupIndexes[member.name] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], member)
	}
	setExcluded(groups, true)
	if !isValuePreserved() {
		return fmt.Errorf("%w: cannot preserve unknown field %s because type %s decodes the same text to different values",
			ErrAmbiguousMerge, quoteExcerpt(added[0].name), info.goType)
	}
	includeHarmlessGroups(groups, isValuePreserved)
	return nil
}

// includeHarmlessGroups finds by bisection the excluded groups that preserve the
// value, and includes them.
func includeHarmlessGroups(groups [][]*jsonNode, isValuePreserved func() bool) {
	setExcluded(groups, false)
	if isValuePreserved() {
		return
	}
	setExcluded(groups, true)
	if middle := len(groups) / 2; middle > 0 {
		includeHarmlessGroups(groups[:middle], isValuePreserved)
		includeHarmlessGroups(groups[middle:], isValuePreserved)
	}
}

func setExcluded(groups [][]*jsonNode, excluded bool) {
	for _, group := range groups {
		for _, member := range group {
			member.excluded = excluded
		}
	}
}
