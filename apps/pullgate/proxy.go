package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/perdure-dev/perdure/apps/pullgate/as4"
)

// maxWarningBytes is the size limit of a response that is checked for an empty-channel warning.
const maxWarningBytes = 64 << 10

func (g *gate) newProxy(backend *url.URL) *httputil.ReverseProxy {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = nil
	transport.DisableCompression = true // compression would add a header and decompress the response
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  slog.NewLogLogger(g.log.Handler(), slog.LevelWarn),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery // preserves parameters that net/url cannot parse
			if r.SetURL(backend); r.In.URL.Path == "/" && backend.Path != "" {
				r.Out.URL.Path, r.Out.URL.RawPath = backend.Path, backend.RawPath // /msh, not /msh/
			}
			r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
			r.SetXForwarded()
			g.forwardClientCertificate(r)
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				g.metrics.backendErrors.Inc()
				g.log.Warn("backend request failed", "error", err)
			}
			http.Error(w, "the AS4 gateway did not respond", http.StatusBadGateway)
		},
	}
}

// forwardClientCertificate sets the Client-Cert header for a listed certificate, because TLS terminates at the gate. It
// removes any such header that the client sent.
func (g *gate) forwardClientCertificate(r *httputil.ProxyRequest) {
	if r.In.TLS == nil {
		return
	}
	r.Out.Header.Del("Client-Cert")
	r.Out.Header.Del("Client-Cert-Chain")
	if g.partners.getCertificateOrganisation(r.In.TLS) != "" {
		r.Out.Header.Set("Client-Cert", ":"+base64.StdEncoding.EncodeToString(r.In.TLS.PeerCertificates[0].Raw)+":")
	}
}

// isEmptyChannelResponse reads up to maxWarningBytes+1 bytes of the body, and restores it for the next reader.
func isEmptyChannelResponse(response *http.Response) (bool, error) {
	if response.StatusCode != http.StatusOK || response.ContentLength > maxWarningBytes {
		return false, nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxWarningBytes+1))
	if err != nil {
		return false, err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), response.Body), response.Body}
	if response.Header.Get("Content-Encoding") == "gzip" {
		body = gunzip(body)
	}
	return len(body) <= maxWarningBytes && as4.IsEmptyChannelWarning(response.Header.Get("Content-Type"), body), nil
}

// gunzip decompresses at most maxWarningBytes+1 bytes. It returns nil for corrupt input.
func gunzip(compressed []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(reader, maxWarningBytes+1))
	if err != nil {
		return nil
	}
	return body
}
