package httpapi

import (
	_ "embed"
	"io"
	"net/http"
	"strings"
)

//go:embed openapi.json
var openAPIDocument string

// serveOpenAPI needs no token: the document is the same on every server, apart from the path prefix.
func (s *server) serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	document := openAPIDocument
	if prefix := s.guard.Prefix(); prefix != "" {
		document = strings.Replace(document, `"servers": [{"url": "/"}]`, `"servers":[{"url":"`+prefix+`"}]`, 1)
	}
	w.Header().Set("Content-Type", jsonType)
	_, _ = io.WriteString(w, document) // fails only if the client has disconnected
}
