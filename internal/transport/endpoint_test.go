package transport_test

import (
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/transport"
)

func TestParseEndpoint(t *testing.T) {
	for text, expected := range map[string]string{
		"localhost:4001":       "localhost:4001",
		" :4001\n":             "localhost:4001",
		"[::1]:4001":           "[::1]:4001",
		"http://example.test/": "example.test:80",
		"HTTPS://example.test": "example.test:443 tls",
		"Endpoint=http://localhost:8080;Authentication=None;TaskHub=Shop": "localhost:8080 hub=Shop",
		" taskhub = a ; ENDPOINT = localhost:1 ; ClientID=x;":             "localhost:1 hub=a",
		"Endpoint=example.test;Authentication=DefaultAzure":               "example.test:443 tls auth=DefaultAzure",
	} {
		e, err := transport.ParseEndpoint(text)
		actual := e.Address
		if e.TLS != nil {
			actual += " tls"
		}
		if e.Hub != "" {
			actual += " hub=" + e.Hub
		}
		if e.Authentication != "" {
			actual += " auth=" + e.Authentication
		}
		if err != nil || actual != expected {
			t.Errorf("%q returned %q and %v, expected %q", text, actual, err, expected)
		}
	}
}

func TestParseEndpointRejectsInvalidInputWithoutQuotingSecrets(t *testing.T) {
	for text, expected := range map[string]string{
		"":                                 "host:port",
		"localhost":                        "localhost:4001",
		"localhost:http":                   "host:port",
		"ftp://example.test":               "http://",
		"http://example.test/hub":          "without a path",
		"https://me:secret@example.test":   "plain",
		"Key=secret":                       "no Endpoint",
		"Endpoint=localhost:1;secret":      "Name=value",
		"Endpoint=localhost;Key=secret":    "host:port",
		"Endpoint=localhost:1/,Key=secret": "Name=value",
		"Endpoint=localhost:1/ Key=secret": "Name=value",
	} {
		_, err := transport.ParseEndpoint(text)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q returned %v, expected an error with %q", text, err, expected)
		}
	}
}
