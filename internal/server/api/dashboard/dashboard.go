// Package dashboard serves the web pages on which operators watch and manage runs and entities.
//
// Pages are rendered on the server and work without JavaScript, which only refreshes them.
// Ids are passed in the query string, because a browser would normalize a path with an id such as "..".
package dashboard

import (
	"embed"
	"net/http"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/node"
)

//go:embed templates static
var embeddedFiles embed.FS

type dashboard struct {
	node  *node.Node
	guard *httpguard.Guard
	meter *rateMeter
}

// New returns the dashboard's handler. The caller must wrap it in guard.Protect.
func New(n *node.Node, guard *httpguard.Guard) http.Handler {
	d := &dashboard{node: n, guard: guard, meter: newRateMeter()}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*requestContext) error{
		"GET /{$}":            (*requestContext).showOverview,
		"GET /runs":           (*requestContext).showRuns,
		"GET /run":            (*requestContext).showRun,
		"GET /payload":        (*requestContext).servePayload,
		"GET /entities":       (*requestContext).showEntities,
		"GET /entity":         (*requestContext).showEntity,
		"GET /parked":         (*requestContext).showParked,
		"GET /failed-signals": (*requestContext).showFailedSignals,
		"GET /act":            (*requestContext).showActionForm,
		"POST /act":           (*requestContext).submitActionForm,
		"/":                   (*requestContext).rejectUnknownPath,
	} {
		mux.Handle(pattern, d.requireAuthentication(serve))
	}
	mux.HandleFunc("POST /login", d.handleLogin)
	mux.HandleFunc("POST /logout", d.handleLogout)
	mux.HandleFunc("GET /static/{name}", serveAsset)
	return mux
}

func (*requestContext) rejectUnknownPath() error {
	return protocol.NewError(protocol.CodeNotFound, "there is no such page")
}

// requireAuthentication renders the login form for an unauthenticated caller, and an error page for any other
// error of serve.
func (d *dashboard) requireAuthentication(serve func(*requestContext) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := d.newRequestContext(w, r)
		var err error
		if c.Caller, err = d.guard.Identify(r); err == nil {
			err = serve(c)
		}
		switch {
		case protocol.GetCode(err) == protocol.CodeUnauthenticated:
			c.renderLogin(r.URL.RequestURI(), nil)
		case err != nil:
			problem := httpguard.ToProblem(err)
			// A missing run or entity may be created soon, so its error page keeps polling.
			isLive := c.GetQuery("id") != "" && r.Method == http.MethodGet
			c.renderPage(
				page{Template: "problem", Title: problem.Title, Status: problem.Status, Live: isLive, Data: problem},
			)
		}
	}
}
