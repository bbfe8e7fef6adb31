package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// Endpoint is a parsed server address or connection string.
type Endpoint struct {
	Target
	// Authentication is the credential that a connection string names; empty for none.
	Authentication string
}

// ParseEndpoint reads host:port, a URL or a Durable Task connection string.
// Its errors never quote a connection string, which can hold a secret.
func ParseEndpoint(text string) (Endpoint, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "=") {
		return parseAddress(text, false)
	}
	fields := map[string]string{}
	for part := range strings.SplitSeq(text, ";") {
		name, value, ok := strings.Cut(part, "=")
		if !ok && strings.TrimSpace(part) != "" {
			return Endpoint{}, errors.New("each part of a connection string must have the form Name=value")
		}
		fields[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	if fields["endpoint"] == "" {
		return Endpoint{}, errors.New("the connection string has no Endpoint")
	}
	if strings.Contains(fields["endpoint"], "=") { // it includes the next part, which an error would quote
		return Endpoint{}, errors.New("a connection string needs a semicolon after each Name=value")
	}
	authentication := fields["authentication"]
	if strings.EqualFold(authentication, "None") {
		authentication = ""
	}
	endpoint, err := parseAddress(fields["endpoint"], authentication != "")
	endpoint.Hub, endpoint.Authentication = fields["taskhub"], authentication
	return endpoint, err
}

// parseAddress parses host:port or a URL. If secure is set, as it is when a credential will be sent,
// an address without a scheme uses TLS.
func parseAddress(text string, secure bool) (Endpoint, error) {
	rawURL, needsPort := text, false
	switch {
	case strings.Contains(text, "://"):
	case secure:
		rawURL = "https://" + text
	default:
		rawURL, needsPort = "http://"+text, true
	}
	u, err := url.Parse(rawURL)
	if err != nil || u.User != nil {
		return Endpoint{}, errors.New("the endpoint is not host:port or a plain http:// or https:// URL")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	if !isHTTP || u.Host == "" || strings.Trim(u.Path, "/") != "" || (needsPort && u.Port() == "") {
		return Endpoint{}, fmt.Errorf(
			"the endpoint %q is not host:port, such as localhost:4001, or an http:// or https:// URL without a path", text)
	}
	endpoint := Endpoint{Address: net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), port)}
	if u.Scheme == "https" {
		endpoint.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	return endpoint, nil
}
