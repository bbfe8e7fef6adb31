package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/textdecode"
	"github.com/perdure-dev/perdure/internal/transport"
)

// connectTimeout bounds the dial to an unresponsive address. A refused connection fails immediately.
const connectTimeout = 5 * time.Second

type serverFlags struct {
	Endpoint string `group:"Server" env:"PERDURE_ENDPOINT" default:"localhost:4001" placeholder:"ADDR" help:"Its gRPC host:port, a URL or a connection string. Default: ${default}"`
	Token    string `group:"Server" env:"PERDURE_TOKEN" placeholder:"TOKEN" help:"A bearer token. Prefer the variable: other users can see a flag."`
	TLSCA    string `group:"Server" env:"PERDURE_TLS_CA" name:"tls-ca" placeholder:"FILE" help:"Use TLS, and trust only these PEM certificates. An https:// endpoint alone trusts the system's."`
}

func (f serverFlags) buildTarget() (transport.Target, error) {
	endpoint, err := transport.ParseEndpoint(f.Endpoint)
	target := endpoint.Target
	if err != nil {
		return target, newExitError(exitUsage, "--endpoint: %w", err)
	}
	if token := strings.TrimSpace(f.Token); token != "" {
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return target, newExitError(exitUsage, "the token must be visible ASCII, without spaces")
		}
		target.Token = func(context.Context) (string, error) { return token, nil }
	}
	if f.TLSCA != "" {
		pem, err := os.ReadFile(f.TLSCA)
		if err == nil {
			pem, err = textdecode.DecodeBOM(pem)
		}
		if err != nil {
			return target, newExitError(exitUsage, "--tls-ca: %w", err)
		}
		target.TLS = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !target.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return target, newExitError(exitUsage, "--tls-ca: %q holds no PEM certificate", f.TLSCA)
		}
	}
	return target, nil
}

// knownConnectErrors are matched in order, by a substring of the error. An empty cause selects the error's
// own text from that substring on.
var knownConnectErrors = []struct{ substring, cause, hint string }{
	{substring: "refused", cause: "the connection was refused", hint: "start perdure serve, or set --endpoint"},
	{substring: "deadline exceeded", cause: "no answer within " + connectTimeout.String()},
	{substring: "x509:", hint: "give its certificate or its authority's with --tls-ca"},
	{substring: "look like a TLS handshake", cause: "it does not speak TLS"},
	{
		substring: "server preface",
		cause:     "it does not speak plain gRPC",
		hint:      "use its gRPC port, with https:// or --tls-ca if it has TLS",
	},
}

// explainConnectError adds the cause and a remedy to the error of the first request to target.
func explainConnectError(target transport.Target, err error) error {
	switch code := getExitCode(err); {
	case err == nil:
		return nil
	case code == exitDenied && target.Token == nil:
		return newExitError(code, "the server at %s needs a token: set PERDURE_TOKEN", target.Address)
	case code != exitError || errors.Is(err, context.Canceled):
		return err
	}
	cause, hint := formatError(err), ""
	for _, known := range knownConnectErrors {
		if index := strings.Index(cause, known.substring); index >= 0 {
			cause = cmp.Or(known.cause, strings.TrimRight(cause[index:], `"`))
			hint = known.hint
			break
		}
	}
	return newExitError(
		exitUnreachable,
		"cannot reach a server at %s: %s",
		target.Address,
		strings.TrimSuffix(cause+"; "+hint, "; "),
	)
}
