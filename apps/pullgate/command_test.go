package main

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const onePartner = `[{"organisation": "café", "username": "baker", "password": "rye"}]`

func TestDemoDeliversAllMessages(t *testing.T) {
	testbed.AssertContains(t, testbed.Output(t, newPullgateCommand(t, "demo", "--rounds", "60")),
		"round  60  demo-brewery pulls it", "2 of 2 messages", "% saved")
}

func TestReadPartnersAcceptsBOMAndUTF16(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(onePartner)
	testbed.Must(t, err)
	for _, content := range []string{"\uFEFF" + onePartner + "\r\n", utf16} {
		registry, err := readPartners(writePartnersFile(t, content))
		testbed.Must(t, err)
		testbed.AssertEqual(t, registry.byUsername["baker"].Organisation, "café")
	}
}

func TestReadPartnersRejectsInvalidFile(t *testing.T) {
	sum := strings.Repeat("ab", sha256.Size)
	for cause, content := range map[string]string{
		"the list is empty":                  "[]",
		"line 2":                             "[\n{,}]",
		"data after the list":                onePartner + onePartner,
		"unexpected JSON object":             "{}",
		"UTF-8":                              mustReplace(onePartner, "é", "\xe9"),
		`unknown field "organization"`:       mustReplace(onePartner, "organisation", "organization"),
		"password must be in quotes":         mustReplace(onePartner, `"rye"`, "1234"),
		"partner 1: the organisation is":     mustReplace(onePartner, "café", ""),
		"leading or trailing white space":    mustReplace(onePartner, "café", "café "),
		"needs a username with a password":   mustReplace(onePartner, "rye", ""),
		`partner 2: the username "baker" is`: mustReplace(onePartner+onePartner, "][", ","),
		"64 hexadecimal digits":              `[{"organisation": "a", "certificateSha256": "ab"}]`,
		"b has the same certificate as a":    `[{"organisation": "a", "certificateSha256": "` + sum + `"}, {"organisation": "b", "certificateSha256": "` + sum + `"}]`,
	} {
		_, err := readPartners(writePartnersFile(t, content))
		testbed.AssertContains(t, fmt.Sprint(err), "partners.json", cause)
	}
}

func TestServeRejectsInvalidArguments(t *testing.T) {
	b := startBackend(t)
	pinned := writePartnersFile(t,
		`[{"organisation": "a", "certificateSha256": "`+strings.Repeat("AB:", sha256.Size-1)+`AB"}]`)
	validArgs := []string{
		"serve",
		"--backend",
		b.URL,
		"--partners",
		writePartnersFile(t, onePartner),
		"--http",
		"127.0.0.1:0",
		"--admin",
		"127.0.0.1:0",
	}
	for _, invalidArgs := range [][]string{
		{"--backend", "gateway:8080"}, {"--partners", "absent.json"}, {"--partners", pinned}, {"--redis", "localhost:6379"},
		{"--empty-for", "0s"}, {"--redis-timeout", "0s"}, {"--http", ""}, {"--admin", b.Listener.Addr().String()}, {"--tls-cert", "absent.pem"},
	} {
		testbed.AssertFails(t, newPullgateCommand(t, append(validArgs, invalidArgs...)...), invalidArgs[0])
	}
}

func TestShutdownDrainsInFlightPoll(t *testing.T) {
	b := startBackend(t)
	g, process := startProcess(t, b, testPartners)
	finish := startBlockedPoll(g, b)
	testbed.Must(t, process.Terminate())
	process.WaitForOutput("msg=stopping")
	finish()
	testbed.Must(t, process.Wait())
}

func TestListedClientCertificateAuthenticatesPartner(t *testing.T) {
	server := redistest.NewCertificate(t)
	listed := redistest.NewCertificate(t).TLS
	b := startBackend(t)
	partnerList := append(
		[]partner{{Organisation: "bakery", CertificateSHA256: fmt.Sprintf("%x", sha256.Sum256(listed.Leaf.Raw))}},
		testPartners...)
	g, _ := startProcess(t, b, partnerList, "--tls-cert", server.CertFile, "--tls-key", server.KeyFile)
	newTLSClient := func(certificates ...tls.Certificate) gateClient {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: server.Pool, Certificates: certificates}}
		return gateClient{
			t:         t,
			client:    &http.Client{Transport: transport},
			publicURL: mustReplace(g.publicURL, "http:", "https:"),
			adminURL:  g.adminURL,
		}
	}
	baker := newTLSClient(listed)
	baker.assertSetsFlag(buildPull(""))
	testbed.AssertEqual(t, b.lastRequest.Load().Header.Get("Client-Cert"),
		":"+base64.StdEncoding.EncodeToString(listed.Leaf.Raw)+":")
	testbed.AssertEqual(t, newTLSClient().sendPull(bakeryPull).getResponder(), "gate")

	newTLSClient().assertSetsFlag(dairyPull)
	testbed.AssertEqual(t, baker.sendPull(dairyPull).getResponder(), "backend")
	testbed.AssertEqual(t, baker.sendPull(buildPull(buildSecurity(buildTextToken("baker", "wheat")))).getResponder(),
		"backend")
	for _, unlistedClient := range []gateClient{newTLSClient(), newTLSClient(redistest.NewCertificate(t).TLS)} {
		testbed.AssertEqual(t, unlistedClient.sendPull(buildPull(""), "Client-Cert", ":claimed:").getResponder(),
			"backend")
		testbed.AssertEqual(t, b.lastRequest.Load().Header.Get("Client-Cert"), "")
	}
}
