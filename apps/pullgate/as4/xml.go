package as4

import (
	"regexp"
	"strings"
	"sync"
)

// parser parses the XML subset that envelopes use: UTF-8, without a DTD or processing instructions. It rejects all
// other input, which only causes the request to be forwarded to the backend.
//
// encoding/xml takes longer to parse a pull than net/http takes to serve it, which would cancel most of the gate's
// benefit. This parser rarely allocates, and FuzzParse checks its results against encoding/xml.
type parser struct {
	remaining  string
	elements   [maxElements]element
	attributes [maxAttributes]attribute
	bindings   [maxAttributes]binding
	// The number of used entries in each array.
	elementCount, attributeCount, bindingCount int
}

// A signed response has about 40 elements.
const maxElements, maxAttributes = 128, 256

type element struct {
	namespace, name         string
	text                    string // empty if the element has children
	attributes              []attribute
	firstChild, nextSibling *element
}

type attribute struct{ name, value string } // name includes the prefix

type binding struct{ prefix, namespace string }

var parserPool = sync.Pool{New: func() any { return new(parser) }}

var declarationPattern = regexp.MustCompile(
	`^<\?xml\s+version=("1\.0"|'1\.0')(\s+encoding=(?i:"utf-8"|'utf-8'))?(\s+standalone=("yes"|"no"|'yes'|'no'))?\s*\?>`,
)

// parse returns the root element, or nil if source is rejected. The result is valid until the next call.
func (p *parser) parse(source string) *element {
	p.remaining = strings.TrimPrefix(source, "\uFEFF")
	p.elementCount = 0
	p.attributeCount = 0
	p.bindingCount = 0
	if !hasOnlyXMLCharacters(p.remaining) {
		return nil
	}
	if !p.consumePrefix(`<?xml version="1.0" encoding="UTF-8"?>`) && strings.HasPrefix(p.remaining, "<?") {
		p.remaining = p.remaining[len(declarationPattern.FindString(p.remaining)):]
	}
	p.skipSpaceAndComments()
	root := p.readElement()
	if p.skipSpaceAndComments(); p.remaining != "" {
		return nil
	}
	return root
}

func (p *parser) readElement() *element {
	if p.elementCount == maxElements || !p.consumePrefix("<") {
		return nil
	}
	e := &p.elements[p.elementCount]
	outerBindings := p.bindingCount
	tag := p.readName()
	p.elementCount++
	*e = element{}
	if tag == "" || !p.readAttributes(e) || !p.resolveName(e, tag) {
		return nil
	}
	if !p.consumePrefix("/>") && (!p.consumePrefix(">") || !p.readContent(e) || !p.readEndTag(tag)) {
		return nil
	}
	p.bindingCount = outerBindings
	return e
}

func (p *parser) readEndTag(tag string) bool {
	nameMatches := p.consumePrefix(tag)
	p.skipSpace()
	return nameMatches && p.consumePrefix(">")
}

func (p *parser) readAttributes(e *element) bool {
	first := p.attributeCount
	for p.skipSpace() {
		name := p.readName()
		if name == "" {
			break
		}
		value, ok := p.readAttributeValue()
		if _, isDuplicate := e.lookUpAttribute(name); !ok || isDuplicate || p.attributeCount == maxAttributes {
			return false
		}
		p.attributes[p.attributeCount] = attribute{name: name, value: value}
		p.attributeCount++
		e.attributes = p.attributes[first:p.attributeCount]
		if prefix, binds := strings.CutPrefix(name, "xmlns:"); binds {
			p.bindNamespace(prefix, value)
		} else if name == "xmlns" {
			p.bindNamespace("", value)
		}
	}
	return true
}

func (p *parser) bindNamespace(prefix, namespace string) {
	p.bindings[p.bindingCount] = binding{prefix: prefix, namespace: namespace}
	p.bindingCount++
}

func (p *parser) readAttributeValue() (string, bool) {
	p.skipSpace()
	equals := p.consumePrefix("=")
	if p.skipSpace(); !equals || p.remaining == "" || p.remaining[0] != '"' && p.remaining[0] != '\'' {
		return "", false
	}
	raw, rest, closed := strings.Cut(p.remaining[1:], p.remaining[:1])
	p.remaining = rest
	value, ok := unescape(raw)
	return value, ok && closed && !strings.Contains(raw, "<")
}

func (p *parser) resolveName(e *element, tag string) bool {
	prefix, name, prefixed := strings.Cut(tag, ":")
	if !prefixed {
		prefix = ""
		name = tag
	}
	if e.name = name; strings.HasPrefix(tag, "xml") { // reserved by the XML specification
		return false
	}
	for i := p.bindingCount - 1; i >= 0; i-- {
		if p.bindings[i].prefix == prefix {
			e.namespace = p.bindings[i].namespace
			return true
		}
	}
	return !prefixed
}

// readContent reads up to and including the "</" of e's end tag. It rejects text mixed with children, comments or
// CDATA, because parsers disagree on the value of such an element.
func (p *parser) readContent(e *element) bool {
	end := strings.IndexByte(p.remaining, '<')
	if end >= 0 && strings.HasPrefix(p.remaining[end:], "</") {
		raw := p.remaining[:end]
		ok := false
		p.remaining = p.remaining[end+len("</"):]
		e.text, ok = unescape(raw)
		return ok && !strings.Contains(raw, "]]>")
	}
	if p.consumePrefix("<![CDATA[") {
		e.text, p.remaining, _ = strings.Cut(p.remaining, "]]>")
		e.text = normaliseLines(e.text)
		return p.consumePrefix("</")
	}
	for link := &e.firstChild; ; link = &(*link).nextSibling {
		if p.skipSpaceAndComments(); p.consumePrefix("</") {
			return true
		}
		if *link = p.readElement(); *link == nil {
			return false
		}
	}
}
