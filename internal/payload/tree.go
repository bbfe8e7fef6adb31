package payload

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
)

const jsonWhitespace = " \t\r\n"

// jsonNode is a value in a parsed JSON text. Its strings are substrings of that
// text, so numbers and escapes keep their spelling.
type jsonNode struct {
	text       string
	name       string // unquoted, for a member of an object
	quotedName string
	children   []*jsonNode // members or elements
	end        int         // offset after text
	start      int         // offset of quotedName, or of text if there is no name

	modified bool // text is out of date: appendNode must render the children
	excluded bool // appendNode skips this member
}

// getKind returns the first byte of the value.
func (n *jsonNode) getKind() byte { return n.text[0] }

func (n *jsonNode) isObject() bool { return n.getKind() == '{' }
func (n *jsonNode) isArray() bool  { return n.getKind() == '[' }
func (n *jsonNode) isString() bool { return n.getKind() == '"' }
func (n *jsonNode) isNull() bool   { return n.getKind() == 'n' }

func (n *jsonNode) isNumber() bool {
	return n.getKind() == '-' || (n.getKind() >= '0' && n.getKind() <= '9')
}

// isZeroLiteral reports whether n is null, false, 0, "", [] or {}.
func (n *jsonNode) isZeroLiteral() bool {
	switch {
	case n.isObject() || n.isArray():
		return len(n.children) == 0
	case n.isNumber():
		return areNumbersEqual(n.text, "0")
	default:
		return n.isNull() || n.text == "false" || n.text == `""`
	}
}

// maxLinearSearchLength is the member count up to which a search is faster than
// building a map.
const maxLinearSearchLength = 16

// memberIndex finds the members of one object by exact name. Of duplicate
// members it finds the last, as the decoder does.
type memberIndex struct {
	members []*jsonNode
	byName  map[string]*jsonNode
}

func indexMembers(members []*jsonNode) memberIndex {
	index := memberIndex{members: members}
	if len(members) > maxLinearSearchLength {
		index.byName = make(map[string]*jsonNode, len(members))
		for _, member := range members {
			index.byName[member.name] = member
		}
	}
	return index
}

func (m memberIndex) findMember(name string) *jsonNode {
	if m.byName != nil {
		return m.byName[name]
	}
	for _, member := range slices.Backward(m.members) {
		if member.name == name {
			return member
		}
	}
	return nil
}

// findFoldedMember prefers an exact match to a case-insensitive match. Large
// objects are maps, not structs, so their names must match exactly.
func (m memberIndex) findFoldedMember(name string) *jsonNode {
	if member := m.findMember(name); member != nil || len(m.members) > maxFoldedSearchLength {
		return member
	}
	for _, member := range m.members {
		if strings.EqualFold(member.name, name) {
			return member
		}
	}
	return nil
}

// maxFoldedSearchLength keeps findFoldedMember from taking quadratic time in total.
const maxFoldedSearchLength = 256

// unquoteString returns the content of a valid JSON string.
func unquoteString(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The only possible error is invalid UTF-8, which the result has as U+FFFD.
	content, _ := jsontext.AppendUnquote(nil, quoted)
	return string(content)
}

// parseTree parses text, which must be valid JSON: the encoder has produced it,
// or the decoder has accepted it.
func parseTree(text string) *jsonNode {
	parser := treeParser{text: text}
	return parser.parseValue()
}

type treeParser struct {
	text     string
	offset   int
	nodePool []jsonNode
	stack    []*jsonNode // children of the open containers
}

func (p *treeParser) allocateNode() *jsonNode {
	if len(p.nodePool) == 0 {
		p.nodePool = make([]jsonNode, min(1+(len(p.text)-p.offset)/12, 256))
	}
	node := &p.nodePool[0]
	p.nodePool = p.nodePool[1:]
	return node
}

func (p *treeParser) parseValue() *jsonNode {
	p.skipSeparators()
	node := p.allocateNode()
	node.start = p.offset
	switch p.text[p.offset] {
	case '{', '[':
		node.children = p.parseChildren()
	case '"':
		p.skipString()
	default:
		for p.offset < len(p.text) && !isLiteralEnd(p.text[p.offset]) {
			p.offset++
		}
	}
	node.end = p.offset
	node.text = p.text[node.start:node.end]
	return node
}

func isLiteralEnd(c byte) bool {
	return c <= ' ' || c == ',' || c == '}' || c == ']'
}

func (p *treeParser) parseChildren() []*jsonNode {
	isObject := p.text[p.offset] == '{'
	base := len(p.stack)
	p.offset++
	for p.skipSeparators(); p.text[p.offset] != '}' && p.text[p.offset] != ']'; p.skipSeparators() {
		start := p.offset
		if isObject {
			p.skipString()
		}
		quotedName := p.text[start:p.offset]
		child := p.parseValue()
		if isObject {
			child.start = start
			child.quotedName = quotedName
			child.name = unquoteString(quotedName)
		}
		p.stack = append(p.stack, child)
	}
	p.offset++
	children := slices.Clone(p.stack[base:])
	p.stack = p.stack[:base]
	return children
}

func (p *treeParser) skipSeparators() {
	for c := p.text[p.offset]; c <= ' ' || c == ',' || c == ':'; c = p.text[p.offset] {
		p.offset++
	}
}

func (p *treeParser) skipString() {
	for p.offset++; p.text[p.offset] != '"'; p.offset++ {
		if p.text[p.offset] == '\\' {
			p.offset++
		}
	}
	p.offset++
}

// appendNode appends the current JSON text of node to output.
func appendNode(output []byte, node *jsonNode) []byte {
	if !node.modified {
		return append(output, node.text...)
	}
	output = append(output, node.getKind())
	start := len(output)
	for _, child := range node.children {
		if child.excluded {
			continue
		}
		if len(output) > start {
			output = append(output, ',')
		}
		if node.isObject() {
			output = append(output, child.quotedName...)
			output = append(output, ':')
		}
		output = appendNode(output, child)
	}
	return append(output, node.text[len(node.text)-1])
}

func renderNode(node *jsonNode) string {
	return string(appendNode(make([]byte, 0, len(node.text)+len(node.text)/2), node))
}
