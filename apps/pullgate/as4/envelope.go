// Package as4 reads and writes the two AS4 messages that the gate handles: a plain pull request, and the empty-channel
// warning.
package as4

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"strings"
)

const (
	soap11  = "http://schemas.xmlsoap.org/soap/envelope/"
	soap12  = "http://www.w3.org/2003/05/soap-envelope"
	ebms    = "http://docs.oasis-open.org/ebxml-msg/ebms/v3.0/ns/core/200704/"
	wssRoot = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"
	wsse    = wssRoot + "wssecurity-secext-1.0.xsd"
	wsu     = wssRoot + "wssecurity-utility-1.0.xsd"
)

// envelope is a SOAP message with exactly one ebMS signal and an empty body.
type envelope struct {
	soap           string // the SOAP namespace
	header, signal *element
}

func (p *parser) parseEnvelope(contentType string, body []byte) (e envelope, ok bool) {
	root := p.parse(string(extractSOAPPart(contentType, body)))
	if !root.hasName(soap12, "Envelope") && !root.hasName(soap11, "Envelope") {
		return e, false
	}
	e.soap = root.namespace
	e.header = root.firstChild
	if !e.header.hasName(e.soap, "Header") || !e.header.nextSibling.hasName(e.soap, "Body") ||
		e.header.nextSibling.nextSibling != nil ||
		!e.header.nextSibling.isEmpty() {
		return e, false
	}
	messaging := e.header.findUniqueChild(ebms, "Messaging")
	if messaging == nil {
		return e, false
	}
	e.signal = messaging.firstChild
	return e, e.signal.hasName(ebms, "SignalMessage") && e.signal.nextSibling == nil &&
		e.signal.firstChild.hasName(ebms, "MessageInfo")
}

// extractSOAPPart returns the envelope of a message, or nil if it has attachments or is not SOAP in UTF-8.
func extractSOAPPart(contentType string, body []byte) []byte {
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil {
		return nil
	}
	if mediaType != "multipart/related" {
		return filterSOAPBody(mediaType, parameters, body)
	}
	parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	first, err := parts.NextPart()
	if err != nil {
		return nil
	}
	body, err = io.ReadAll(first)
	_, nextErr := parts.NextPart()
	if err != nil || nextErr != io.EOF { //nolint:errorlint // a wrapped EOF means truncation
		return nil
	}
	mediaType, parameters, _ = mime.ParseMediaType(first.Header.Get("Content-Type"))
	return filterSOAPBody(mediaType, parameters, body)
}

func filterSOAPBody(mediaType string, parameters map[string]string, body []byte) []byte {
	if charset := parameters["charset"]; charset != "" && !strings.EqualFold(charset, "utf-8") {
		return nil
	}
	if mediaType != "application/soap+xml" && mediaType != "text/xml" && mediaType != "application/xml" {
		return nil
	}
	return body
}

func (e *element) hasName(namespace, name string) bool {
	return e != nil && e.name == name && e.namespace == namespace
}

func (e *element) isEmpty() bool { return e.firstChild == nil && e.getText() == "" }

// getText returns the text without surrounding white space, or "" if e is nil.
func (e *element) getText() string {
	if e == nil {
		return ""
	}
	return strings.Trim(e.text, " \t\r\n")
}

// findUniqueChild returns the child with namespace and name, or nil unless there is exactly one.
func (e *element) findUniqueChild(namespace, name string) (found *element) {
	for child := e.firstChild; child != nil; child = child.nextSibling {
		if child.hasName(namespace, name) {
			if found != nil {
				return nil
			}
			found = child
		}
	}
	return found
}

func (e *element) lookUpAttribute(name string) (value string, found bool) {
	for _, a := range e.attributes {
		if a.name == name {
			return a.value, true
		}
	}
	return "", false
}

func (e *element) getAttribute(name string) string {
	value, _ := e.lookUpAttribute(name)
	return value
}
