package main

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/apps/pullgate/as4"
)

// fakeGateway is a minimal AS4 gateway for the demo, with a count of pending messages per organisation.
type fakeGateway struct {
	partners *partnerRegistry

	mu            sync.Mutex
	pendingCounts map[string]int
	pollCount     int
}

func (s *fakeGateway) enqueueMessage(organisation string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pendingCounts[organisation]++
}

func (s *fakeGateway) getPollCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pollCount
}

func (s *fakeGateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	pull, isPlain := as4.ReadPull(r.Header.Get("Content-Type"), body)
	if err != nil || !isPlain || len(pull.Tokens) != 1 {
		http.Error(w, "the fake gateway accepts only plain pulls with one UsernameToken", http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pollCount++
	switch p, isKnown := s.partners.byUsername[pull.Tokens[0].Username]; {
	case !isKnown || !pull.Tokens[0].VerifyPassword(p.Password):
		http.Error(w, "wrong credentials", http.StatusUnauthorized)
	case s.pendingCounts[p.Organisation] == 0:
		as4.WriteEmptyChannelWarning(w, pull)
	default:
		s.pendingCounts[p.Organisation]--
		w.Header().Set("Content-Type", soapContentType)
		fmt.Fprint(w,
			buildDemoEnvelope("", `<eb:UserMessage>`+buildDemoMessageInfo()+`</eb:UserMessage>`, "<invoice/>"))
	}
}

const soapContentType = "application/soap+xml; charset=utf-8"

// buildDemoPull does not escape p's credentials, because the demo generates them.
func buildDemoPull(p partner) string {
	security := `<w:Security xmlns:w="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd">` +
		`<w:UsernameToken><w:Username>` + p.Username + `</w:Username><w:Password>` + p.Password + `</w:Password></w:UsernameToken></w:Security>`
	return buildDemoEnvelope(security,
		`<eb:SignalMessage>`+buildDemoMessageInfo()+`<eb:PullRequest/></eb:SignalMessage>`, "")
}

func buildDemoEnvelope(security, message, body string) string {
	return `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Header>` + security +
		`<eb:Messaging xmlns:eb="http://docs.oasis-open.org/ebxml-msg/ebms/v3.0/ns/core/200704/" s:mustUnderstand="true">` +
		message + `</eb:Messaging></s:Header><s:Body>` + body + `</s:Body></s:Envelope>`
}

func buildDemoMessageInfo() string {
	return `<eb:MessageInfo><eb:Timestamp>` + time.Now().UTC().Format(time.RFC3339) + `</eb:Timestamp>` +
		`<eb:MessageId>` + uuid.NewString() + `@demo</eb:MessageId></eb:MessageInfo>`
}
