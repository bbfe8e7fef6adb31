package main

import (
	"encoding/xml"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure/apps/pullgate/as4"
	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type warningEnvelope struct {
	XMLName   xml.Name
	Messaging struct {
		XMLName        xml.Name
		MustUnderstand string    `xml:"mustUnderstand,attr"`
		Timestamp      time.Time `xml:"SignalMessage>MessageInfo>Timestamp"`
		ID             string    `xml:"SignalMessage>MessageInfo>MessageId"`
		RefersTo       string    `xml:"SignalMessage>MessageInfo>RefToMessageId"`
		Error          struct {
			Attributes []xml.Attr `xml:",any,attr"`
		} `xml:"SignalMessage>Error"`
	} `xml:"Header>Messaging"`
	Body *string
}

func TestEmptyWarningIsValidInBothSOAPVersions(t *testing.T) {
	g, _ := startFlaggedGate(t)
	const specialCharacterID = `a"<b>&c@d`
	pull := mustReplace(bakeryPull, "poll-1@bakery", `a"&lt;b>&amp;c@d`)
	backendPolls := map[string]bool{"": true, specialCharacterID: true}
	for soap, expected := range map[string]struct{ mediaType, mustUnderstand string }{soap12: {"application/soap+xml", "true"}, soap11: {"text/xml", "1"}} {
		actual := g.sendPull(mustReplace(pull, soap12, soap), "Content-Type", expected.mediaType)
		testbed.AssertEqual(t, actual.getResponder(), "gate")
		testbed.AssertEqual(t, actual.header.Get("Content-Type"), expected.mediaType+"; charset=utf-8")

		var e warningEnvelope
		testbed.Must(t, xml.Unmarshal([]byte(actual.body), &e))
		m := e.Messaging
		testbed.AssertEqual(t, e.XMLName, xml.Name{Space: soap, Local: "Envelope"})
		testbed.AssertEqual(t, m.XMLName.Space, ebms)
		testbed.AssertEqual(t, m.MustUnderstand, expected.mustUnderstand)
		testbed.AssertEqual(t, m.RefersTo, specialCharacterID)
		testbed.AssertEqual(t, *e.Body, "")
		testbed.AssertEqual(t, time.Since(m.Timestamp).Abs() < time.Hour, true)
		testbed.AssertEqual(t, backendPolls[m.ID], false)
		backendPolls[m.ID] = true
		var attributes []string
		for _, a := range m.Error.Attributes {
			attributes = append(attributes, a.Name.Local+"="+a.Value)
		}
		testbed.AssertEqual(
			t,
			strings.Join(attributes, " "),
			"errorCode=EBMS:0006 severity=warning category=Communication "+
				"shortDescription=EmptyMessagePartitionChannel origin=ebMS refToMessageInError="+specialCharacterID,
		)
	}
}

func TestGateAnswersPlainPullVariants(t *testing.T) {
	g, _ := startFlaggedGate(t)
	later := `<u:Timestamp><u:Expires>` + time.Now().Add(time.Hour).Format(time.RFC3339) + `</u:Expires></u:Timestamp>`
	for name, pull := range map[string]string{
		"with a byte order mark":   "\uFEFF" + mustReplace(bakeryPull, "\n", "\r\n"),
		"with comments":            mustReplace(bakeryPull, "<env:Header>", "<!-- a --><env:Header><!-- b -->"),
		"in a default namespace":   strings.NewReplacer("<m:", "<", "</m:", "</", "xmlns:m", "xmlns").Replace(bakeryPull),
		"by a second user":         buildPull(buildSecurity(buildTextToken("apprentice", "salt &amp; flour"))),
		"with an untyped password": mustReplace(bakeryPull, ` Type="`+wss+`username-token-profile-1.0#PasswordText"`, ""),
		"with a digest":            buildDigestPull("rye", 0),
		"with a second header":     buildPull(buildSecurity(later) + mustReplace(buildSecurity(bakeryToken), "<sec:Security ", `<sec:Security env:role="ebms" `)),
	} {
		if from := g.sendPull(pull).getResponder(); from != "gate" {
			t.Errorf("a pull %s was answered by %s", name, from)
		}
	}
	testbed.AssertEqual(t, g.sendPull(buildMultipart(bakeryPull), "Content-Type", multipartType).getResponder(), "gate")
}

func TestFlagIsScopedToOrganisationPathAndChannel(t *testing.T) {
	g, _ := startFlaggedGate(t)
	g.assertSetsFlag(dairyPull)
	g.assertSetsFlag(mustReplace(bakeryPull, "urn:orders", "urn:orders/urgent"))
	testbed.AssertEqual(t, g.sendRequest("POST", g.publicURL+"/test", bakeryPull).getResponder(), "backend")

	g.assertSetsFlag(mustReplace(bakeryPull, ` mpc="urn:orders"`, ""))
	testbed.AssertEqual(t, g.sendPull(mustReplace(bakeryPull, "urn:orders", "")).getResponder(), "gate")
	testbed.AssertEqual(t, g.sendPull(mustReplace(bakeryPull, "urn:orders", ebms+"defaultMPC")).getResponder(), "gate")
}

func TestFlagExpires(t *testing.T) {
	g := startGate(t, startBackend(t), cache.Config{}, 200*time.Millisecond)
	testbed.WaitUntil(t, "the flag is set", func() bool { return g.sendPull(bakeryPull).getResponder() == "gate" })
	testbed.WaitUntil(t, "it has expired", func() bool { return g.sendPull(bakeryPull).getResponder() == "backend" })
}

func TestFlagTTLStartsAtPollStart(t *testing.T) {
	const ttl = 100 * time.Millisecond
	b := startBackend(t)
	g := startGate(t, b, cache.Config{}, ttl)
	finish := startBlockedPoll(g, b)
	startTime := time.Now()
	testbed.WaitUntil(t, "the flag TTL has elapsed", func() bool { return time.Since(startTime) > ttl })
	finish()
	testbed.AssertEqual(t, g.sendPull(bakeryPull).getResponder(), "backend")
}

func TestPasswordDigestMatchesTestVector(t *testing.T) {
	// printf 'salt2000-01-01T00:00:00Zrye' | openssl sha1 -binary | base64
	token := as4.Token{
		IsDigest: true,
		Password: "2b+T93vqfDRn1S3Hs/oHniE+npw=",
		Nonce:    []byte("salt"),
		Created:  "2000-01-01T00:00:00Z",
	}
	// The synctest clock starts at token.Created.
	synctest.Test(t, func(t *testing.T) { testbed.AssertEqual(t, token.VerifyPassword("rye"), true) })
}
