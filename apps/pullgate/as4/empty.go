package as4

import (
	"encoding/xml"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

const emptyChannelCode = "EBMS:0006"

// IsEmptyChannelWarning reports whether body, signed or not, holds an EBMS:0006 warning and no other message.
func IsEmptyChannelWarning(contentType string, body []byte) bool {
	p := parserPool.Get().(*parser)
	defer parserPool.Put(p)
	e, ok := p.parseEnvelope(contentType, body)
	if !ok {
		return false
	}
	warning := e.signal.firstChild.nextSibling
	return warning.hasName(ebms, "Error") && warning.nextSibling == nil &&
		warning.getAttribute("errorCode") == emptyChannelCode
}

// WriteEmptyChannelWarning responds to pull with an EBMS:0006 warning, in the pull's SOAP version.
func WriteEmptyChannelWarning(w http.ResponseWriter, pull Pull) {
	soap := soap12
	mustUnderstand := "true"
	contentType := "application/soap+xml; charset=utf-8"
	if pull.SOAP11 {
		soap = soap11
		mustUnderstand = "1"
		contentType = "text/xml; charset=utf-8"
	}
	pullID := escapeXML(pull.MessageID)
	response := `<?xml version="1.0" encoding="UTF-8"?>` +
		`<s:Envelope xmlns:s="` + soap + `" xmlns:eb="` + ebms + `"><s:Header>` +
		`<eb:Messaging s:mustUnderstand="` + mustUnderstand + `"><eb:SignalMessage><eb:MessageInfo>` +
		`<eb:Timestamp>` + time.Now().UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano) + `</eb:Timestamp>` +
		`<eb:MessageId>` + uuid.NewString() + `@pullgate</eb:MessageId>` +
		`<eb:RefToMessageId>` + pullID + `</eb:RefToMessageId></eb:MessageInfo>` +
		`<eb:Error errorCode="` + emptyChannelCode + `" severity="warning" category="Communication" ` +
		`shortDescription="EmptyMessagePartitionChannel" origin="ebMS" refToMessageInError="` + pullID + `"/>` +
		`</eb:SignalMessage></eb:Messaging></s:Header><s:Body/></s:Envelope>`
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(response)))
	_, _ = io.WriteString(w, response) // a disconnected partner polls again
}

func escapeXML(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
	return escaped.String()
}
