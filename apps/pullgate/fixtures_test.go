package main

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"strings"
	"time"
)

const (
	soap12         = "http://www.w3.org/2003/05/soap-envelope"
	soap11         = "http://schemas.xmlsoap.org/soap/envelope/"
	ebms           = "http://docs.oasis-open.org/ebxml-msg/ebms/v3.0/ns/core/200704/"
	wss            = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"
	signatureXML   = `<ds:Signature xmlns:ds="http://www.w3.org/2000/09/xmldsig#"><ds:SignatureValue>c2ln</ds:SignatureValue></ds:Signature>`
	messageInfoXML = `<m:MessageInfo><m:Timestamp>2026-03-01T08:00:00Z</m:Timestamp><m:MessageId>poll-1@bakery</m:MessageId></m:MessageInfo>`
	pullRequestXML = `<m:PullRequest mpc="urn:orders"/>`
	warningXML     = `<m:Error errorCode="EBMS:0006" severity="Warning"><m:Description>from the backend</m:Description></m:Error>`
	userMessageXML = `<m:UserMessage>` + messageInfoXML + `</m:UserMessage>`
)

var testPartners = []partner{
	{Organisation: "bakery", Username: "baker", Password: "rye"},
	{Organisation: "bakery", Username: "apprentice", Password: "salt & flour"},
	{Organisation: "dairy & co", Username: "milker", Password: "whey"},
}

var (
	bakeryToken   = buildTextToken("baker", "rye")
	bakeryPull    = buildPull(buildSecurity(bakeryToken))
	dairyPull     = buildPull(buildSecurity(buildTextToken("milker", "whey")))
	emptyResponse = buildEnvelope(buildSecurity(signatureXML), buildSignal(warningXML))
	userMessage   = buildEnvelope("", userMessageXML)
)

func buildEnvelope(headers, messages string) string {
	return `<?xml version="1.0" encoding="UTF-8"?>
<env:Envelope xmlns:env="` + soap12 + `">
  <env:Header>` + headers + `
    <m:Messaging xmlns:m="` + ebms + `" env:mustUnderstand="true">` + messages + `</m:Messaging>
  </env:Header>
  <env:Body/>
</env:Envelope>`
}

func buildSignal(content string) string {
	return `<m:SignalMessage>` + messageInfoXML + content + `</m:SignalMessage>`
}

func buildPull(headers string) string { return buildEnvelope(headers, buildSignal(pullRequestXML)) }

func buildSecurity(content string) string {
	return `<sec:Security xmlns:sec="` + wss + `wssecurity-secext-1.0.xsd" xmlns:u="` + wss + `wssecurity-utility-1.0.xsd">` + content + `</sec:Security>`
}

func buildToken(username, passwordType, password, extraXML string) string {
	return `<sec:UsernameToken><sec:Username>` + username + `</sec:Username><sec:Password Type="` + wss +
		`username-token-profile-1.0#` + passwordType + `">` + password + `</sec:Password>` + extraXML + `</sec:UsernameToken>`
}

func buildTextToken(username, password string) string {
	return buildToken(username, "PasswordText", password, "")
}

func buildDigestPull(password string, age time.Duration) string {
	nonce := rand.Text()
	created := time.Now().Add(-age).UTC().Format("2006-01-02T15:04:05.000Z")
	digest := sha1.Sum([]byte(nonce + created + password))
	return buildPull(buildSecurity(buildToken(
		"baker",
		"PasswordDigest",
		base64.StdEncoding.EncodeToString(digest[:]),
		`<sec:Nonce>`+base64.StdEncoding.EncodeToString([]byte(nonce))+`</sec:Nonce><u:Created>`+created+`</u:Created>`,
	)))
}

// mustReplace replaces every occurrence of part in message, and panics if there is none.
func mustReplace(message, part, factory string) string {
	if !strings.Contains(message, part) {
		panic("the message lacks " + part)
	}
	return strings.ReplaceAll(message, part, factory)
}

const multipartType = `multipart/related; boundary=cut; type="application/soap+xml"`

func buildMultipart(parts ...string) string {
	const start = "--cut\r\nContent-Type: application/soap+xml\r\n\r\n"
	return start + strings.Join(parts, "\r\n"+start) + "\r\n--cut--\r\n"
}
