package payload

import (
	"fmt"
	"slices"
)

// Special values in place of an element index.
const (
	unmatched = -1
	multiple  = -2
)

// maxPairwiseComparisons bounds the only quadratic step of the alignment.
const maxPairwiseComparisons = 4096

// unknownData is the set of unknown members of one element.
type unknownData interface {
	getFirstName() string
	formatSignature() string
}

// aligner decides which element of a slice after an operation is which element
// before it. It applies evidence from strongest to weakest:
//
//  1. equal text, if the number of such elements is unchanged;
//  2. a unique primary key, then a unique name, then any other unique
//     identifier if no identifier has changed;
//  3. the same position between matched elements, and similar content;
//  4. equal text, if the number of such elements has changed.
//
// An element that remains is removed, unless a remaining new element could be
// its modification. That case is ambiguous.
type aligner struct {
	before, after  alignerSide
	getUnknownData func(beforeIndex int) unknownData // nil for an element without unknown members
}

type alignerSide struct {
	elements []*jsonNode
	partners []int // index on the other side, or unmatched
	// links holds the element on the other side that shares a unique identifier,
	// or unmatched, or multiple.
	links    []int
	profiles []*profile
}

func newAlignerSide(elements []*jsonNode) alignerSide {
	return alignerSide{
		elements: elements,
		partners: slices.Repeat([]int{unmatched}, len(elements)),
		links:    slices.Repeat([]int{unmatched}, len(elements)),
		profiles: make([]*profile, len(elements)),
	}
}

func (s *alignerSide) getProfile(index int) *profile {
	if s.profiles[index] == nil {
		s.profiles[index] = buildProfile(s.elements[index])
	}
	return s.profiles[index]
}

// listUnmatched returns the unmatched indexes, except those of null elements.
func (s *alignerSide) listUnmatched() []int {
	var indexes []int
	for index, partner := range s.partners {
		if partner == unmatched && !s.elements[index].isNull() {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// alignElements returns for each element of before its index in after, or
// unmatched if it was removed. The error wraps ErrAmbiguousMerge.
func alignElements(before, after []*jsonNode, getUnknownData func(beforeIndex int) unknownData) ([]int, error) {
	a := aligner{before: newAlignerSide(before), after: newAlignerSide(after), getUnknownData: getUnknownData}
	if slices.EqualFunc(before, after, func(left, right *jsonNode) bool { return left.text == right.text }) {
		for index := range before {
			a.matchPair(index, index)
		}
		return a.before.partners, nil
	}
	for _, group := range a.groupByText(a.before.listUnmatched(), a.after.listUnmatched()) {
		if len(group.before) == len(group.after) {
			a.matchInOrder(group)
		}
	}
	a.matchByKey(primaryKeyNames...)
	a.matchByKey("name")
	a.matchByIdentifiers()
	gaps := a.listGaps()
	for _, gap := range gaps {
		a.matchByPosition(gap)
	}
	if err := a.matchDuplicates(gaps); err != nil {
		return nil, err
	}
	return a.before.partners, a.checkRemovals(gaps)
}

// indexGroup is a set of elements from both sides, in ascending order.
type indexGroup struct {
	before, after []int
}

func (a *aligner) matchPair(beforeIndex, afterIndex int) {
	a.before.partners[beforeIndex] = afterIndex
	a.after.partners[afterIndex] = beforeIndex
}

func (a *aligner) matchInOrder(group indexGroup) {
	for position := range min(len(group.before), len(group.after)) {
		a.matchPair(group.before[position], group.after[position])
	}
}

// groupByText groups the unmatched ones of the given elements by equal text. It
// omits the texts that only occur in afterIndexes.
func (a *aligner) groupByText(beforeIndexes, afterIndexes []int) []indexGroup {
	groups := make([]indexGroup, 0, len(beforeIndexes))
	byText := make(map[string]int, len(beforeIndexes))
	for _, index := range beforeIndexes {
		if a.before.partners[index] != unmatched {
			continue
		}
		text := a.before.elements[index].text
		position, ok := byText[text]
		if !ok {
			position = len(groups)
			byText[text] = position
			groups = append(groups, indexGroup{})
		}
		groups[position].before = append(groups[position].before, index)
	}
	for _, index := range afterIndexes {
		if position, ok := byText[a.after.elements[index].text]; ok && a.after.partners[index] == unmatched {
			groups[position].after = append(groups[position].after, index)
		}
	}
	return groups
}

// visitUniqueFeatures calls visit for each feature that occurs in exactly one
// element of each side, if both elements are unmatched.
func (a *aligner) visitUniqueFeatures(listFeatures func(side *alignerSide, index int) []feature, visit func(beforeIndex, afterIndex int)) {
	remaining := a.before.listUnmatched()
	if len(remaining) == 0 || len(a.after.listUnmatched()) == 0 {
		return
	}
	owners := map[feature]*[2]int{}
	var ordered []*[2]int
	for _, index := range remaining {
		for _, key := range listFeatures(&a.before, index) {
			if owners[key] == nil {
				owners[key] = &[2]int{unmatched, unmatched}
				ordered = append(ordered, owners[key])
			}
		}
	}
	if len(owners) == 0 {
		return
	}
	for sideIndex, side := range []*alignerSide{&a.before, &a.after} {
		for index := range side.elements {
			for _, key := range listFeatures(side, index) {
				if owner := owners[key]; owner != nil {
					recordIndex(&owner[sideIndex], index)
				}
			}
		}
	}
	for _, owner := range ordered {
		if owner[0] >= 0 && owner[1] >= 0 && a.before.partners[owner[0]] == unmatched && a.after.partners[owner[1]] == unmatched {
			visit(owner[0], owner[1])
		}
	}
}

// recordIndex stores index in slot, or multiple if slot holds another index.
func recordIndex(slot *int, index int) {
	if *slot == unmatched || *slot == index {
		*slot = index
	} else {
		*slot = multiple
	}
}

func (a *aligner) haveDifferentKeys(beforeIndex, afterIndex int) bool {
	return a.before.getProfile(beforeIndex).hasDifferentKey(a.after.getProfile(afterIndex))
}

func (a *aligner) measurePair(beforeIndex, afterIndex int) similarity {
	return measureSimilarity(a.before.getProfile(beforeIndex), a.after.getProfile(afterIndex))
}

func (a *aligner) matchByKey(names ...string) {
	var buffer [1]feature
	listKey := func(side *alignerSide, index int) []feature {
		if buffer[0] = findKeyFeature(side.elements[index], names...); buffer[0].path == "" {
			return nil
		}
		return buffer[:]
	}
	a.visitUniqueFeatures(listKey, func(beforeIndex, afterIndex int) {
		if !a.haveDifferentKeys(beforeIndex, afterIndex) {
			a.matchPair(beforeIndex, afterIndex)
		}
	})
}

func (a *aligner) matchByIdentifiers() {
	listIdentifiers := func(side *alignerSide, index int) []feature { return side.getProfile(index).identifiers }
	a.visitUniqueFeatures(listIdentifiers, func(beforeIndex, afterIndex int) {
		if !a.haveDifferentKeys(beforeIndex, afterIndex) {
			recordIndex(&a.before.links[beforeIndex], afterIndex)
			recordIndex(&a.after.links[afterIndex], beforeIndex)
		}
	})
	for beforeIndex, afterIndex := range a.before.links {
		if afterIndex >= 0 && a.after.links[afterIndex] == beforeIndex && !a.measurePair(beforeIndex, afterIndex).changesIdentifier {
			a.matchPair(beforeIndex, afterIndex)
		}
	}
}

// listGaps returns the runs of unmatched elements that have the same matched
// neighbors on both sides.
func (a *aligner) listGaps() []indexGroup {
	var gaps []indexGroup
	beforeCount, afterCount := len(a.before.elements), len(a.after.elements)
	for beforeIndex := 0; beforeIndex < beforeCount; beforeIndex++ {
		afterIndex := 0
		if beforeIndex > 0 {
			afterIndex = a.before.partners[beforeIndex-1] + 1
		}
		var gap indexGroup
		for ; beforeIndex < beforeCount && a.before.partners[beforeIndex] == unmatched; beforeIndex++ {
			gap.before = append(gap.before, beforeIndex)
		}
		for ; afterIndex < afterCount && a.after.partners[afterIndex] == unmatched; afterIndex++ {
			gap.after = append(gap.after, afterIndex)
		}
		successor := afterCount
		if beforeIndex < beforeCount {
			successor = a.before.partners[beforeIndex]
		}
		if afterIndex == successor && len(gap.before) > 0 && len(gap.after) > 0 {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// matchByPosition matches all elements of gap, or none: one dissimilar pair
// suggests that the elements have shifted.
func (a *aligner) matchByPosition(gap indexGroup) {
	if slices.EqualFunc(gap.before, gap.after, a.isModificationInPlace) {
		a.matchInOrder(gap)
	}
}

func (a *aligner) isModificationInPlace(beforeIndex, afterIndex int) bool {
	before, after := a.before.elements[beforeIndex], a.after.elements[afterIndex]
	beforeLink, afterLink := a.before.links[beforeIndex], a.after.links[afterIndex]
	switch {
	case before.text == after.text:
		return true
	case beforeLink != unmatched || afterLink != unmatched:
		if beforeLink != afterIndex || afterLink != beforeIndex {
			return false
		}
		// Another identifier has changed, or matchByIdentifiers would have matched
		// the pair. In a short slice a status is unique by coincidence.
		return a.before.getProfile(beforeIndex).firstIdentifier == a.after.getProfile(afterIndex).firstIdentifier ||
			a.measurePair(beforeIndex, afterIndex).suggestsModification()
	case before.isNull() || after.isNull():
		return false
	default:
		return !a.haveDifferentKeys(beforeIndex, afterIndex) && a.measurePair(beforeIndex, afterIndex).suggestsModification()
	}
}

// matchDuplicates matches equal elements whose number has changed. An added
// duplicate is assumed to follow the existing ones in its gap.
func (a *aligner) matchDuplicates(gaps []indexGroup) error {
	for _, group := range a.groupByText(a.before.listUnmatched(), a.after.listUnmatched()) {
		if len(group.after) == 0 || len(group.after) >= len(group.before) {
			continue
		}
		firstSignature := a.getSignature(group.before[0])
		for _, index := range group.before[1:] {
			if a.getSignature(index) == firstSignature {
				continue
			}
			if a.getUnknownData(index) == nil {
				index = group.before[0]
			}
			return a.newAmbiguityError(index, "which of several equal elements was removed or modified")
		}
	}
	for _, gap := range gaps {
		for _, group := range a.groupByText(gap.before, gap.after) {
			a.matchInOrder(group)
		}
	}
	for _, group := range a.groupByText(a.before.listUnmatched(), a.after.listUnmatched()) {
		a.matchInOrder(group)
	}
	return nil
}

func (a *aligner) getSignature(beforeIndex int) string {
	if data := a.getUnknownData(beforeIndex); data != nil {
		return data.formatSignature()
	}
	return ""
}

// checkRemovals returns an error unless it is safe to treat the unmatched
// elements of a.before as removed.
func (a *aligner) checkRemovals(gaps []indexGroup) error {
	const question = "whether the element was modified or replaced"
	suspects := a.findSuspects(gaps)
	for _, index := range suspects {
		if a.getUnknownData(index) != nil {
			return a.newAmbiguityError(index, question)
		}
	}
	if len(suspects) == 0 || len(a.before.elements) != len(a.after.elements) {
		return nil
	}
	// [1,2] to [2,3] is a removal and an append, or two modifications.
	for index, partner := range a.before.partners {
		hasShifted := partner != unmatched && partner != index
		if hasShifted && a.getUnknownData(index) != nil && !a.measurePair(index, index).changesIdentifier {
			return a.newAmbiguityError(index, question)
		}
	}
	return nil
}

// findSuspects returns the unmatched elements of a.before that may have been
// modified into an unmatched element of a.after.
func (a *aligner) findSuspects(gaps []indexGroup) []int {
	removed, added := a.before.listUnmatched(), a.after.listUnmatched()
	if len(removed) == 0 || len(added) == 0 {
		return nil
	}
	isSuspect := make([]bool, len(a.before.elements))
	for _, gap := range gaps {
		hasAddedElement := slices.ContainsFunc(gap.after, func(index int) bool {
			return a.after.partners[index] == unmatched && !a.after.elements[index].isNull()
		})
		for _, index := range gap.before {
			isSuspect[index] = hasAddedElement
		}
	}
	a.visitUniqueFeatures(listNonZeroFeatures, func(beforeIndex, afterIndex int) {
		isSuspect[beforeIndex] = isSuspect[beforeIndex] || !a.haveDifferentKeys(beforeIndex, afterIndex)
	})
	addedFingerprints := map[string]bool{}
	for _, index := range added {
		addedFingerprints[a.after.getProfile(index).formatFingerprint()] = true
	}
	comparesPairs := len(removed) <= maxPairwiseComparisons/len(added)
	return slices.DeleteFunc(removed, func(beforeIndex int) bool {
		if isSuspect[beforeIndex] || a.before.links[beforeIndex] != unmatched || addedFingerprints[a.before.getProfile(beforeIndex).formatFingerprint()] {
			return false
		}
		return !comparesPairs || !slices.ContainsFunc(added, func(afterIndex int) bool {
			return !a.haveDifferentKeys(beforeIndex, afterIndex) && a.measurePair(beforeIndex, afterIndex).suggestsModification()
		})
	})
}

func listNonZeroFeatures(side *alignerSide, index int) []feature {
	var features []feature
	for _, candidate := range side.getProfile(index).leaves {
		if !candidate.isZero {
			features = append(features, candidate.feature)
		}
	}
	return features
}

func (a *aligner) newAmbiguityError(beforeIndex int, question string) error {
	name := quoteExcerpt(a.getUnknownData(beforeIndex).getFirstName())
	return prependIndex(beforeIndex, fmt.Errorf("%w: cannot preserve unknown field %s: cannot determine %s", ErrAmbiguousMerge, name, question))
}
