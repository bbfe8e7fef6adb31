package main

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestUncacheableRequestsAreForwardedUnmodified(t *testing.T) {
	g, b := startFlaggedGate(t)
	credentials := buildSecurity(bakeryToken)
	const expired = `<u:Timestamp><u:Expires>2020-01-01T00:00:00Z</u:Expires></u:Timestamp>`
	for name, r := range map[string][]string{ // a body, then headers
		"no credentials":          {buildPull("")},
		"a wrong password":        {buildPull(buildSecurity(buildTextToken("baker", "wheat")))},
		"an unknown user":         {buildPull(buildSecurity(buildTextToken("stranger", "")))},
		"a second, invalid token": {buildPull(credentials + buildSecurity(buildTextToken("baker", "wheat")))},
		"two organisations":       {buildPull(buildSecurity(buildTextToken("milker", "whey")) + credentials)},
		"HTTP basic auth":         {bakeryPull, "Authorization", "Basic eDp5"},
		"a wrong digest":          {buildDigestPull("wheat", 0)},
		"an old digest":           {buildDigestPull("rye", 6*time.Minute)},
		"a future digest":         {buildDigestPull("rye", -time.Hour)},
		"an expired timestamp":    {buildPull(buildSecurity(expired + bakeryToken))},
		"a signature":             {buildPull(buildSecurity(bakeryToken + signatureXML))},
		"an unknown header":       {buildPull(credentials + `<Route xmlns="urn:other"/>`)},
		"two Messaging headers":   {buildPull(credentials + `<Messaging xmlns="` + ebms + `"/>`)},
		"a bundled receipt":       {buildEnvelope(credentials, buildSignal(pullRequestXML)+buildSignal(`<m:Receipt/>`))},
		"a bundled error":         {buildEnvelope(credentials, buildSignal(pullRequestXML+warningXML))},
		"a bundled message":       {buildEnvelope(credentials, buildSignal(pullRequestXML)+userMessageXML)},
		"a selective pull":        {buildEnvelope(credentials, buildSignal(`<m:PullRequest mpc="urn:orders"><m:Action>x</m:Action></m:PullRequest>`))},
		"a push":                  {buildEnvelope(credentials, userMessageXML)},
		"a body":                  {mustReplace(bakeryPull, "<env:Body/>", "<env:Body><order/></env:Body>")},
		"an attachment":           {buildMultipart(bakeryPull, "more"), "Content-Type", multipartType},
		"a truncated multipart":   {strings.TrimSuffix(buildMultipart(bakeryPull), "--\r\n"), "Content-Type", multipartType},
		"no message id":           {mustReplace(bakeryPull, "poll-1@bakery", "")},
		"another namespace":       {mustReplace(bakeryPull, ebms, "urn:other")},
		"another media type":      {bakeryPull, "Content-Type", "text/plain"},
		"another charset":         {bakeryPull, "Content-Type", "text/xml; charset=utf-16"},
		"an encoding":             {bakeryPull, "Content-Encoding", "gzip"},
		"a truncated envelope":    {strings.TrimSuffix(bakeryPull, ">")},
		"nothing":                 {""},
		"megabytes":               {bakeryPull + strings.Repeat(" ", 3<<20)},
	} {
		t.Run(name, func(t *testing.T) {
			actual := g.sendPull(r[0], r[1:]...)
			testbed.AssertEqual(t, actual.getResponder(), "backend")
			testbed.AssertEqual(t, actual.body, emptyResponse)
			testbed.AssertEqual(t, b.lastRequest.Load().body, r[0])
		})
	}
	testbed.AssertEqual(t, g.sendRequest(http.MethodPut, g.publicURL, bakeryPull).getResponder(), "backend")
	testbed.AssertEqual(t, g.sendPull(bakeryPull).getResponder(), "gate")
}

func TestPathsQueriesAndHeadersAreForwarded(t *testing.T) {
	b := startBackend(t)
	b.URL += "/msh"
	g := startGate(t, b, cache.Config{}, time.Hour)
	g.sendPull(bakeryPull, "SOAPAction", `"pull"`)
	testbed.AssertEqual(t, b.lastRequest.Load().RequestURI, "/msh")
	testbed.AssertEqual(t, b.lastRequest.Load().Header.Get("SOAPAction"), `"pull"`)
	testbed.AssertEqual(t, b.lastRequest.Load().Header.Get("X-Forwarded-For"), "127.0.0.1")
	g.sendRequest(http.MethodPost, g.publicURL+"/invalidate/a%2Fb?x=1;y", "")
	testbed.AssertEqual(t, b.lastRequest.Load().RequestURI, "/msh/invalidate/a%2Fb?x=1;y")
}

func TestOnlyEmptyChannelResponseSetsFlag(t *testing.T) {
	b := startBackend(t)
	g := startGate(t, b, cache.Config{}, time.Hour)
	for name, body := range map[string]string{
		"a message":                userMessage,
		"a large message":          mustReplace(userMessage, "<env:Body/>", "<env:Body>"+strings.Repeat("x", 1<<20)+"</env:Body>"),
		"a message that quotes it": mustReplace(userMessage, "<env:Body/>", "<env:Body>EBMS:0006</env:Body>"),
		"a warning with a message": buildEnvelope("", buildSignal(warningXML)+userMessageXML),
		"another error":            mustReplace(emptyResponse, "EBMS:0006", "EBMS:0101"),
		"a warning with an error":  buildEnvelope("", buildSignal(warningXML+mustReplace(warningXML, "0006", "0004"))),
		"an empty body":            "",
	} {
		t.Run(name, func(t *testing.T) {
			b.setResponse(body)
			testbed.AssertEqual(t, g.sendPull(bakeryPull).body, body)
			testbed.AssertEqual(t, g.sendPull(bakeryPull).getResponder(), "backend")
		})
	}
	b.setHandler(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, emptyResponse)
	})
	testbed.AssertEqual(t, g.sendPull(bakeryPull).status, http.StatusInternalServerError)

	// The response to a request that bypassed the cache sets no flag either.
	b.setResponse(emptyResponse)
	g.sendPull(buildPull(buildSecurity(buildTextToken("baker", "wheat"))))
	g.sendPull(buildPull(buildSecurity(bakeryToken + signatureXML)))
	g.assertSetsFlag(bakeryPull)
}

func TestCompressedMultipartEmptyResponseSetsFlag(t *testing.T) {
	b := startBackend(t)
	g := startGate(t, b, cache.Config{}, time.Hour)
	b.setHandler(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", multipartType)
		gzipWriter := gzip.NewWriter(w)
		defer gzipWriter.Close()
		fmt.Fprint(gzipWriter, buildMultipart(emptyResponse))
	})
	testbed.AssertEqual(t, g.sendPull(bakeryPull).body, buildMultipart(emptyResponse))
	testbed.AssertEqual(t, g.sendPull(bakeryPull).getResponder(), "gate")
}

func TestBackendFailureReturnsBadGateway(t *testing.T) {
	g, b := startFlaggedGate(t)
	b.setHandler(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	testbed.AssertEqual(t, g.sendPull(dairyPull).status, http.StatusBadGateway)
	testbed.AssertContains(t, g.getMetrics(), "pullgate_backend_errors_total 1\n")
}

func TestForwardedDigestCannotBeReplayed(t *testing.T) {
	g, _ := startFlaggedGate(t)
	for _, child := range []string{`<m:Action>x</m:Action></m:PullRequest>`, `</m:PullRequest><m:Receipt/>`} {
		isPlain := buildDigestPull("rye", 0)
		testbed.AssertEqual(t,
			g.sendPull(mustReplace(isPlain, pullRequestXML, `<m:PullRequest mpc="urn:orders">`+child)).getResponder(),
			"backend")
		testbed.AssertEqual(t, g.sendPull(isPlain).getResponder(), "backend")
	}
	isPlain := buildDigestPull("rye", 0)
	testbed.AssertEqual(t, g.sendPull(isPlain, "Authorization", "Basic eDp5").getResponder(), "backend")
	testbed.AssertEqual(t, g.sendPull(isPlain).getResponder(), "backend")
	testbed.AssertEqual(t, g.sendPull(buildDigestPull("rye", 0)).getResponder(), "gate")
}
