package as4

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

var validDocuments = []string{
	`<a/>`,
	"\uFEFF<?xml version='1.0' encoding='utf-8' standalone=\"no\" ?>\r\n<!-- one --><a >x\r\ny</a\n><!-- two -->\n",
	`<p:a xmlns:p="one" xmlns="two"><b xmlns:p='three' k = "v"><p:c/></b> <!-- - --> <p:c xmlns=""><d/></p:c></p:a>`,
	`<a k="&lt;&#x41;>">é &amp; &#233;</a>`,
	`<a><b><![CDATA[<&]]></b><c> </c></a>`,
}

var rejectedDocuments = []string{
	``, `<a>`, `<a></b>`, `<a></ab>`, `<a/><a/>`, `<a/>x`, `<p:a/>`, `<a k=v/>`, `<a k="1" k="2"/>`, `<a k="1"l="2"/>`,
	`<a k="<"/>`, `<a>&nbsp;</a>`, `<a>&</a>`, `<a>]]></a>`, "<a>\x00</a>", "<a>\xff</a>", `<a><![CDATA[x</a>`,
	`<a>x<b/></a>`, `<a>x<!-- -->y</a>`, `<a><!-- -- --></a>`, `<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>`,
	`<?xml version="1.0" encoding="ISO-8859-1"?><a/>`, `<a><?do this?></a>`,
	strings.Repeat("<a>", 200) + strings.Repeat("</a>", 200),
}

func TestParseRejectsMalformedOrUnsupportedXML(t *testing.T) {
	for _, source := range rejectedDocuments {
		if new(parser).parse(source) != nil {
			t.Errorf("accepted %q", source)
		}
	}
}

func TestParseMatchesEncodingXML(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, source := range validDocuments {
		if !compareWithEncodingXML(t, source) {
			t.Errorf("rejected %q", source)
		}
		for range 3000 {
			from := random.IntN(len(source))
			to := random.IntN(len(source))
			compareWithEncodingXML(t,
				source[:to]+source[from:min(from+random.IntN(4), len(source))]+source[min(to+random.IntN(3), len(source)):])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, source := range append(rejectedDocuments, validDocuments...) {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) { compareWithEncodingXML(t, source) })
}

// compareWithEncodingXML fails the test if the two parsers disagree on source. It returns false if parser rejects
// source.
func compareWithEncodingXML(t *testing.T, source string) bool {
	p := parserPool.Get().(*parser)
	defer parserPool.Put(p)
	root := p.parse(source)
	if root == nil {
		return false
	}
	if actual, expected := formatTree(root), formatTreeWithEncodingXML(source); actual != expected {
		t.Fatalf("%q reads as\n%s\nand to encoding/xml as\n%s", source, actual, expected)
	}
	return true
}

func formatTree(e *element) string {
	if e == nil {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "(%q %s", e.namespace, e.name)
	for _, a := range e.attributes {
		fmt.Fprintf(&text, " %s=%q", a.name[strings.Index(a.name, ":")+1:], a.value)
	}
	return text.String() + formatTree(e.firstChild) + e.getText() + ")" + formatTree(e.nextSibling)
}

func formatTreeWithEncodingXML(source string) (text string) {
	decoder := xml.NewDecoder(strings.NewReader(strings.TrimPrefix(source, "\uFEFF")))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return text
		} else if err != nil {
			return err.Error()
		}
		switch token := token.(type) {
		case xml.StartElement:
			text += fmt.Sprintf("(%q %s", token.Name.Space, token.Name.Local)
			for _, a := range token.Attr {
				text += fmt.Sprintf(" %s=%q", a.Name.Local, a.Value)
			}
		case xml.CharData:
			text += strings.Trim(string(token), " \t\r\n")
		case xml.EndElement:
			text += ")"
		}
	}
}
