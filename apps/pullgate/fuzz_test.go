package main

import (
	"encoding/xml"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/apps/pullgate/as4"
)

// FuzzMessages checks that the as4 readers agree on each message, and that no pull can inject markup into its response.
func FuzzMessages(f *testing.F) {
	for _, message := range []string{
		bakeryPull, buildDigestPull("rye", time.Second), emptyResponse, userMessage, mustReplace(bakeryPull, soap12, soap11), buildPull(buildSecurity(signatureXML)),
		mustReplace(bakeryPull, "poll-1", "&lt;/a>&quot;&#xD;"), buildPull(buildSecurity("<u:Timestamp><u:Expires>2001-01-01T00:00:00Z</u:Expires></u:Timestamp>")),
	} {
		f.Add("application/soap+xml; charset=utf-8", message)
	}
	f.Add(multipartType, buildMultipart(bakeryPull))
	f.Add(multipartType, buildMultipart(emptyResponse, "attached"))
	f.Fuzz(func(t *testing.T, contentType, message string) {
		body := []byte(message)
		pull, isPlain := as4.ReadPull(contentType, body)
		empty := as4.IsEmptyChannelWarning(contentType, body)
		tokens := as4.ReadTokens(contentType, body)
		if !isPlain {
			return
		}
		if empty || len(pull.Tokens) > len(tokens) {
			t.Errorf("the pull %+v is also an empty-channel warning (%v), or has only the tokens %+v",
				pull, empty, tokens)
		}
		recorder := httptest.NewRecorder()
		as4.WriteEmptyChannelWarning(recorder, pull)
		var read struct {
			Refs []string `xml:"Header>Messaging>SignalMessage>MessageInfo>RefToMessageId"`
		}
		err := xml.Unmarshal(recorder.Body.Bytes(), &read)
		if err != nil || !slices.Equal(read.Refs, []string{pull.MessageID}) ||
			!as4.IsEmptyChannelWarning(recorder.Header().Get("Content-Type"), recorder.Body.Bytes()) {
			t.Errorf("the response to %q is %s (%v)", pull.MessageID, recorder.Body, err)
		}
	})
}
