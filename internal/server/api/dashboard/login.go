package dashboard

import (
	"net/http"
	"net/url"
	"regexp"

	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

type loginForm struct{ Next, Error string }

func (c *requestContext) renderLogin(next string, loginErr error) {
	form := loginForm{Next: next}
	if loginErr != nil {
		form.Error = httpguard.ToProblem(loginErr).Detail
	}
	c.w.Header().Set("WWW-Authenticate", "Bearer")
	c.renderPage(page{Template: "login", Title: "Log in", Status: http.StatusUnauthorized, Data: form})
}

// localPathPattern restricts the redirect after a login to a dashboard page, which prevents an open redirect.
var localPathPattern = regexp.MustCompile(`^/[a-z]*$`)

func (d *dashboard) handleLogin(w http.ResponseWriter, r *http.Request) {
	const maxFormBytes = 64 << 10
	c := d.newRequestContext(w, r)
	err := c.readForm(maxFormBytes)
	if err == nil {
		err = d.guard.Login(w, r, r.PostForm.Get("token"))
	}
	if err != nil {
		c.renderLogin(r.PostForm.Get("next"), err)
		return
	}
	next, err := url.Parse(r.PostForm.Get("next"))
	if err != nil || !isValidLoginTarget(next) {
		next = &url.URL{Path: "/"}
	}
	c.redirect(c.buildURL(next.Path, next.Query(), nil))
}

func isValidLoginTarget(target *url.URL) bool {
	isFormWithoutAction := target.Path == "/act" && !target.Query().Has("do")
	return localPathPattern.MatchString(target.Path) && target.Path != "/login" && !isFormWithoutAction
}

func (d *dashboard) handleLogout(w http.ResponseWriter, r *http.Request) {
	d.guard.Logout(w, r)
	c := d.newRequestContext(w, r)
	c.redirect(c.BuildPath("/"))
}
