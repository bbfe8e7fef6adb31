package payload

import (
	"slices"
	"strconv"
	"strings"
)

// alignStoredElements maps the elements of a stored array to those of its
// baseline, for an array that a custom marshal or unmarshal method may have
// sorted or filtered. It returns nil if all elements have kept their index.
func alignStoredElements(stored, baseline []*jsonNode) ([]int, error) {
	hasSameOrder := slices.EqualFunc(stored, baseline, areNodesCompatible)
	if hasSameOrder {
		return nil, nil
	}
	known := &pathSet{}
	for _, element := range baseline {
		known.addPaths(element)
	}
	projections := make([]projection, len(stored))
	projectedStored := make([]*jsonNode, len(stored))
	for index, element := range stored {
		projectedStored[index] = parseTree(projections[index].projectNode(element, known))
	}
	projectedBaseline := make([]*jsonNode, len(baseline))
	for index, element := range baseline {
		projectedBaseline[index] = parseTree(new(projection).projectNode(element, known))
	}
	return alignElements(projectedStored, projectedBaseline, func(index int) unknownData {
		if len(projections[index].removed) == 0 {
			return nil
		}
		return &projections[index]
	})
}

// areNodesCompatible reports whether the members that both values have are equal.
func areNodesCompatible(stored, baseline *jsonNode) bool {
	switch {
	case stored.text == baseline.text || stored.isNull() || baseline.isNull():
		return true
	case stored.isArray() && baseline.isArray():
		return slices.EqualFunc(stored.children, baseline.children, areNodesCompatible)
	case stored.isObject() && baseline.isObject():
		baselineIndex := indexMembers(baseline.children)
		return !slices.ContainsFunc(stored.children, func(member *jsonNode) bool {
			counterpart := baselineIndex.findFoldedMember(member.name)
			return counterpart != nil && !areNodesCompatible(member, counterpart)
		})
	default:
		return areInstantsEqual(stored, baseline) || compareNodes(stored, baseline, nil, false) == nil
	}
}

// pathSet is a trie of case-folded member names. Arrays add no level.
type pathSet struct {
	children map[string]*pathSet
	name     string // the spelling of the first member that was added
}

func (s *pathSet) addPaths(node *jsonNode) {
	for _, child := range node.children {
		if node.isArray() {
			s.addPaths(child)
			continue
		}
		if s.children == nil {
			s.children = map[string]*pathSet{}
		}
		folded := foldCase(child.name)
		if s.children[folded] == nil {
			s.children[folded] = &pathSet{name: child.quotedName}
		}
		s.children[folded].addPaths(child)
	}
}

// projection reduces an element to the members in a pathSet, and records the others.
type projection struct {
	removed []*jsonNode
}

// projectNode returns the text of node with only the members in known, sorted
// by name.
func (p *projection) projectNode(node *jsonNode, known *pathSet) string {
	parts := make([]string, 0, len(node.children))
	switch {
	case node.isArray():
		for _, element := range node.children {
			parts = append(parts, p.projectNode(element, known))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case node.isObject():
		for _, member := range node.children {
			if subset := known.children[foldCase(member.name)]; subset != nil {
				parts = append(parts, subset.name+":"+p.projectNode(member, subset))
			} else {
				p.removed = append(p.removed, member)
			}
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	default:
		return node.text
	}
}

func (p *projection) getFirstName() string { return p.removed[0].name }

func (p *projection) formatSignature() string {
	var signature strings.Builder
	for _, member := range p.removed {
		signature.WriteString(strconv.Quote(member.name))
		signature.WriteString(member.text)
	}
	return signature.String()
}
