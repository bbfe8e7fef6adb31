package web

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strings"
)

// The script and stylesheet are inlined, because a browser would request them without the function key.
var (
	//go:embed static/page.html
	markup string
	//go:embed static/page.js
	script string
	//go:embed static/page.css
	style string
)

func newPageHandler(notice string) http.HandlerFunc {
	layout := template.Must(template.New("page").Parse(markup))
	policy := fmt.Sprintf(
		"default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
		formatCSPHash(script),
		formatCSPHash(style),
	)
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		data := map[string]any{"Notice": notice, "Script": template.JS(script), "Style": template.CSS(style)}
		_ = layout.Execute(w, data) // fails only if the client disconnected
	}
}

func formatCSPHash(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n"))) // browsers normalize CRLF before hashing
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
