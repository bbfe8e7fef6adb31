package dashboard

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// getTemplates returns each page's template, combined with the layout, by file name without extension.
var getTemplates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(templateFuncs).ParseFS(embeddedFiles, "templates/*.html"))
	names, _ := fs.Glob(embeddedFiles, "templates/pages/*.html") // the pattern is valid
	templatesByName := map[string]*template.Template{}
	for _, name := range names {
		pageName := strings.TrimSuffix(path.Base(name), ".html")
		templatesByName[pageName] = template.Must(template.Must(layout.Clone()).ParseFS(embeddedFiles, name))
	}
	return templatesByName
})

// page is the data that a template is executed with.
type page struct {
	*requestContext
	Template, Title string
	// Section is the navigation entry to highlight.
	Section string
	// Status is the HTTP status. Zero means 200.
	Status int
	// Live enables polling by live.js.
	Live bool
	Data any
}

func (c *requestContext) renderPage(p page) {
	p.requestContext = c
	var body bytes.Buffer
	if err := getTemplates()[p.Template].Execute(&body, p); err != nil {
		http.Error(c.w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := c.w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("Referrer-Policy", "same-origin")
	c.w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
	_, _ = body.WriteTo(c.w) // fails only if the client has disconnected
}

// ListOtherHubs lists the hubs that the caller can switch to.
func (p page) ListOtherHubs() []string {
	if p.Hub == "" || p.Grant.Hub != "" {
		return nil
	}
	const maxHubs = 200
	hubs, _ := p.node.ListHubs(p.r.Context()) // the error page for a failing store must still render
	hubs = slices.DeleteFunc(hubs, func(hub string) bool { return hub == p.Hub })
	return hubs[:min(len(hubs), maxHubs)]
}

// CanLogOut reports whether the server has tokens.
func (p page) CanLogOut() bool { return p.guard.NeedsLogin() }

// getAssetVersion returns a hash of the static files, so that browsers can cache them indefinitely.
var getAssetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(embeddedFiles, "static/*") // the pattern is valid
	for _, name := range names {
		content, _ := embeddedFiles.ReadFile(name) // it is embedded
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

// BuildAssetURL returns the URL of a static file.
func (p page) BuildAssetURL(name string) string {
	return p.BuildPath("/static/"+name) + "?v=" + getAssetVersion()
}

// assetTypes replaces the system's MIME table, which is wrong on some Windows machines.
var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	content, err := embeddedFiles.ReadFile("static/" + name)
	if err != nil {
		w.Header().Del("Cache-Control")
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(content) // fails only if the client has disconnected
}
