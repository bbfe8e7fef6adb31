package payload

import (
	"slices"
	"strings"
)

// primaryKeyNames are the member names that identify an element, by precedence.
var primaryKeyNames = []string{"id", "uuid", "guid", "key", "sku"}

// feature is a leaf of a slice element: a scalar or an array, with its path.
type feature struct {
	path string
	text string
}

// findKeyFeature returns the first of names that is a non-zero string or number
// in element, or the zero feature.
func findKeyFeature(element *jsonNode, names ...string) feature {
	for _, name := range names {
		for _, member := range element.children {
			if strings.EqualFold(member.name, name) && (member.isString() || member.isNumber()) && !member.isZeroLiteral() {
				return feature{path: name, text: member.text}
			}
		}
	}
	return feature{}
}

// leaf is a feature with its classification.
type leaf struct {
	feature
	isZero bool
	// isIdentifying is true for a non-zero string, and for a non-zero number
	// with a name such as userID.
	isIdentifying bool
	// isTimestamp marks an identifying leaf whose change does not suggest
	// another element, because modifications update timestamps.
	isTimestamp bool
}

// profile is the evidence for the identity of one slice element.
type profile struct {
	primaryKey feature
	leaves     []leaf // sorted by path
	// identifiers are the identifying leaves or, if there are none, the
	// identifying scalars inside the arrays of the element.
	identifiers []feature
	// firstIdentifier is the first identifying leaf in declaration order that is
	// not a timestamp. Structs usually declare their identity before a status.
	firstIdentifier feature
}

func buildProfile(element *jsonNode) *profile {
	p := &profile{primaryKey: findKeyFeature(element, primaryKeyNames...)}
	p.leaves = appendLeaves(make([]leaf, 0, len(element.children)), element, "", false)
	if index := slices.IndexFunc(p.leaves, func(candidate leaf) bool { return candidate.isIdentifying && !candidate.isTimestamp }); index >= 0 {
		p.firstIdentifier = p.leaves[index].feature
	}
	slices.SortStableFunc(p.leaves, func(left, right leaf) int { return strings.Compare(left.path, right.path) })
	p.addIdentifiers(p.leaves)
	if len(p.identifiers) == 0 {
		p.addIdentifiers(appendLeaves(nil, element, "", true))
	}
	return p
}

func (p *profile) addIdentifiers(leaves []leaf) {
	for _, candidate := range leaves {
		if candidate.isIdentifying {
			p.identifiers = append(p.identifiers, candidate.feature)
		}
	}
}

func appendLeaves(leaves []leaf, node *jsonNode, path string, expandArrays bool) []leaf {
	if node.isObject() || (expandArrays && node.isArray()) {
		for _, child := range node.children {
			childPath := child.quotedName
			if path != "" {
				childPath = path + childPath
			}
			leaves = appendLeaves(leaves, child, childPath, expandArrays)
		}
		return leaves
	}
	timestamp, isTimestamp := parseTimestamp(node)
	isZero := node.isZeroLiteral() || (isTimestamp && timestamp.IsZero())
	return append(leaves, leaf{
		path:          path,
		text:          node.text,
		isZero:        isZero,
		isIdentifying: !isZero && (node.isString() || (node.isNumber() && isIdentifierName(node.name))),
		isTimestamp:   isTimestamp,
	})
}

func isIdentifierName(name string) bool {
	return name == "id" || strings.HasSuffix(name, "ID") || strings.HasSuffix(name, "Id") || strings.HasSuffix(name, "_id")
}

// formatFingerprint returns a string that is equal for profiles with the same
// identifying leaves.
func (p *profile) formatFingerprint() string {
	var fingerprint strings.Builder
	for _, candidate := range p.leaves {
		if candidate.isIdentifying {
			fingerprint.WriteString(candidate.path)
			fingerprint.WriteString(candidate.text)
		}
	}
	return fingerprint.String()
}

// hasDifferentKey reports whether both elements have a primary key and the keys differ.
func (p *profile) hasDifferentKey(other *profile) bool {
	return p.primaryKey.path != "" && p.primaryKey.path == other.primaryKey.path && p.primaryKey != other.primaryKey
}

// similarity counts the leaves that two elements have in common.
type similarity struct {
	equalCount        int // equal and not zero
	zeroCount         int // zero or absent in both
	differentCount    int
	sharesIdentifier  bool
	changesIdentifier bool // an identifying leaf, other than a timestamp, has another identifying value
}

func measureSimilarity(before, after *profile) similarity {
	var result similarity
	beforeLeaves, afterLeaves := before.leaves, after.leaves
	for len(beforeLeaves) > 0 || len(afterLeaves) > 0 {
		left, right := leaf{isZero: true}, leaf{isZero: true}
		hasLeft := len(afterLeaves) == 0 || (len(beforeLeaves) > 0 && beforeLeaves[0].path <= afterLeaves[0].path)
		hasRight := len(beforeLeaves) == 0 || (len(afterLeaves) > 0 && afterLeaves[0].path <= beforeLeaves[0].path)
		if hasLeft {
			left, beforeLeaves = beforeLeaves[0], beforeLeaves[1:]
		}
		if hasRight {
			right, afterLeaves = afterLeaves[0], afterLeaves[1:]
		}
		switch {
		case left.isZero && right.isZero:
			result.zeroCount++
		case left.text == right.text:
			result.equalCount++
			result.sharesIdentifier = result.sharesIdentifier || left.isIdentifying
		default:
			result.differentCount++
			result.changesIdentifier = result.changesIdentifier || (left.isIdentifying && right.isIdentifying && !left.isTimestamp)
		}
	}
	return result
}

// suggestsModification reports whether the elements agree in an identifying
// leaf or in most leaves. If an identifying leaf has changed, a common string
// such as a currency, or a majority of zeros, is insufficient.
func (s similarity) suggestsModification() bool {
	if s.changesIdentifier {
		return s.equalCount > s.differentCount
	}
	return s.sharesIdentifier || s.equalCount+s.zeroCount > s.differentCount
}
