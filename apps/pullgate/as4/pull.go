package as4

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// defaultChannel is the message partition channel (MPC) of a pull without an mpc attribute.
const defaultChannel = ebms + "defaultMPC"

// Pull is a plain pull request: one for which an empty-channel warning is a complete response.
type Pull struct {
	MessageID, Channel string
	SOAP11             bool
	// Tokens holds the UsernameTokens of all Security headers.
	Tokens []Token
}

// ReadPull parses an HTTP body. isPlain is false if body is not a pull, or is signed, encrypted, bundled, selective or
// expired, or has an unknown SOAP header.
func ReadPull(contentType string, body []byte) (pull Pull, isPlain bool) {
	p := parserPool.Get().(*parser)
	defer parserPool.Put(p)
	e, ok := p.parseEnvelope(contentType, body)
	if !ok {
		return Pull{}, false
	}
	info := e.signal.firstChild
	request := e.signal.firstChild.nextSibling
	if !request.hasName(ebms, "PullRequest") || !request.isEmpty() || request.nextSibling != nil ||
		slices.ContainsFunc(request.attributes, isAmbiguousMPCAttribute) {
		return Pull{}, false
	}
	pull = Pull{
		MessageID: info.findUniqueChild(ebms, "MessageId").getText(),
		Channel:   cmp.Or(request.getAttribute("mpc"), defaultChannel),
		SOAP11:    e.soap == soap11,
	}
	for header := e.header.firstChild; header != nil; header = header.nextSibling {
		if !header.hasName(ebms, "Messaging") && (!header.hasName(wsse, "Security") || !pull.readSecurity(header)) {
			return Pull{}, false
		}
	}
	return pull, pull.MessageID != "" && info.findUniqueChild(ebms, "Timestamp").getText() != ""
}

// isAmbiguousMPCAttribute matches variants such as eb:mpc or MPC, which some backends honour and others ignore.
func isAmbiguousMPCAttribute(a attribute) bool {
	return a.name != "mpc" && strings.EqualFold(a.name[strings.IndexByte(a.name, ':')+1:], "mpc")
}

// ReadTokens returns the UsernameTokens of any parsable envelope without attachments.
func ReadTokens(contentType string, body []byte) (tokens []Token) {
	p := parserPool.Get().(*parser)
	defer parserPool.Put(p)
	e, _ := p.parseEnvelope(contentType, body)
	if e.header == nil {
		return nil
	}
	for header := e.header.firstChild; header != nil; header = header.nextSibling {
		for child := header.firstChild; child != nil; child = child.nextSibling {
			if token, ok := readToken(child); ok && child.hasName(wsse, "UsernameToken") {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
}

func (pull *Pull) readSecurity(security *element) (supported bool) {
	for child := security.firstChild; child != nil; child = child.nextSibling {
		switch {
		case child.hasName(wsse, "UsernameToken"):
			token, ok := readToken(child)
			if !ok {
				return false
			}
			pull.Tokens = append(pull.Tokens, token)
		case !child.hasName(wsu, "Timestamp") || hasExpired(child):
			return false
		}
	}
	return true
}

func hasExpired(timestamp *element) bool {
	expires := timestamp.findUniqueChild(wsu, "Expires")
	expiry, err := time.Parse(time.RFC3339, expires.getText())
	return expires != nil && (err != nil || time.Now().After(expiry))
}
