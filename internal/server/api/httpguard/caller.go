package httpguard

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/node"
)

const sessionLifetime = 12 * time.Hour

// Caller is an authenticated client. Pass each protocol.Request to Grant.Check before sending it to the node.
type Caller struct {
	// Hub is the normalized task hub of the request. Grant allows it.
	Hub   string
	Grant auth.Grant
}

// Identify authenticates r by its bearer token or else its session cookie. The hub comes from the query parameter
// "taskhub", the header of that name, or the grant, in that order. An error is a protocol.Error;
// CodeUnauthenticated means that the client must log in.
func (g *Guard) Identify(r *http.Request) (Caller, error) {
	grant, err := g.authenticateRequest(r)
	if err != nil {
		return Caller{}, err
	}
	requestedHub := cmp.Or(r.URL.Query().Get(protocol.HubHeader), r.Header.Get(protocol.HubHeader), grant.Hub)
	hub, err := node.NormalizeHub(requestedHub)
	if err := cmp.Or(err, grant.CheckHub(hub)); err != nil {
		return Caller{}, err
	}
	return Caller{Hub: hub, Grant: grant}, nil
}

func (g *Guard) authenticateRequest(r *http.Request) (auth.Grant, error) {
	grant, err := g.tokens.Bearer(r.Header.Get("Authorization"))
	if err != nil {
		if cookie, cookieErr := r.Cookie(getCookieName(r)); cookieErr == nil {
			return g.tokens.Session(cookie.Value)
		}
	}
	return grant, err
}

// NeedsLogin reports whether the server has tokens.
func (g *Guard) NeedsLogin() bool { return g.tokens.Required() }

// Login exchanges token for a session cookie, which does not contain the token. It writes
// only the Set-Cookie header. Call it from a POST handler, so that Protect has checked the origin.
func (g *Guard) Login(w http.ResponseWriter, r *http.Request, token string) error {
	session, err := g.tokens.NewSession(token, time.Now().Add(sessionLifetime))
	if err == nil {
		g.setCookie(w, r, session, int(sessionLifetime.Seconds()))
	}
	return err
}

// Logout expires the session cookie. It writes only the Set-Cookie header.
func (g *Guard) Logout(w http.ResponseWriter, r *http.Request) { g.setCookie(w, r, "", -1) }

func (g *Guard) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name:     getCookieName(r),
		Value:    value,
		Path:     cmp.Or(g.prefix, "/"),
		MaxAge:   maxAge,
		HttpOnly: true,
		Secure:   IsHTTPS(r),
		// Lax lets a link to a run open without a new login. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
	})
}

// IsHTTPS reports whether the caller used TLS, to this server or to a proxy in front of it.
func IsHTTPS(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}

// getCookieName includes the port in the name, because browsers share cookies between the ports of a host.
func getCookieName(r *http.Request) string { return "perdure_login" + (&url.URL{Host: r.Host}).Port() }
