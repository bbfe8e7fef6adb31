package dashboard

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

// requestContext is the state of one HTTP request. Its fields and methods are exported for the templates.
type requestContext struct {
	*dashboard
	// Caller is zero before a login.
	httpguard.Caller
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
}

func (d *dashboard) newRequestContext(w http.ResponseWriter, r *http.Request) *requestContext {
	return &requestContext{dashboard: d, w: w, r: r, query: r.URL.Query()}
}

func (c *requestContext) sendCall(call protocol.Call) (*protocol.Reply, error) {
	return c.sendRequest(&protocol.Request{Call: call})
}

func (c *requestContext) sendRequest(request *protocol.Request) (*protocol.Reply, error) {
	if err := c.Grant.Check(request); err != nil {
		return nil, err
	}
	return c.node.Do(c.r.Context(), c.Hub, request)
}

func newInvalidError(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeInvalidArgument, format, args...)
}

// GetQuery returns a parameter of the request's query string.
func (c *requestContext) GetQuery(name string) string { return c.query.Get(name) }

// parsePositiveInt returns the query parameter name as an integer of at least 1, or 1 if it is absent.
func (c *requestContext) parsePositiveInt(name string) (int, error) {
	if c.GetQuery(name) == "" {
		return 1, nil
	}
	n, err := strconv.Atoi(c.GetQuery(name))
	if err != nil || n < 1 {
		return 0, newInvalidError("%s must be a whole number from 1 up, not %.40q", name, c.GetQuery(name))
	}
	return n, nil
}

// BuildLink returns the URL of a page in the caller's hub. pairs alternates names and values of query
// parameters; an empty value removes its parameter.
func (c *requestContext) BuildLink(path string, pairs ...string) string {
	query := url.Values{}
	if c.Hub != "" && c.Hub != protocol.DefaultHub {
		query.Set(protocol.HubHeader, c.Hub)
	}
	return c.buildURL(path, query, pairs)
}

// BuildSelfLink returns the URL of the current page, with pairs applied as in BuildLink.
func (c *requestContext) BuildSelfLink(pairs ...string) string {
	query := c.r.URL.Query()
	query.Del("done")
	return c.buildURL(c.r.URL.Path, query, pairs)
}

func (c *requestContext) buildURL(path string, query url.Values, pairs []string) string {
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		query.Del(pairs[0])
		if pairs[1] != "" {
			query.Set(pairs[0], pairs[1])
		}
	}
	return (&url.URL{Path: c.BuildPath(path), RawQuery: query.Encode()}).String()
}

// BuildPath prepends the dashboard's URL prefix to path.
func (c *requestContext) BuildPath(path string) string { return c.guard.Prefix() + path }

// idLink is a link to a run or an entity.
type idLink struct{ ID, Link string }

// BuildIDLink returns the link to the page of the run or entity with id.
func (c *requestContext) BuildIDLink(id string) idLink {
	if protocol.IsEntityID(id) {
		return idLink{ID: id, Link: c.BuildLink("/entity", "id", id)}
	}
	return idLink{ID: id, Link: c.BuildLink("/run", "id", id)}
}

func (c *requestContext) redirect(address string) {
	http.Redirect(c.w, c.r, address, http.StatusSeeOther)
}

// readForm parses the request body, and rejects one of more than limit bytes.
func (c *requestContext) readForm(limit int) error {
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, int64(limit))
	if err := c.r.ParseForm(); err != nil {
		return newInvalidError("the form, which can have %d bytes, cannot be read: %v", limit, err)
	}
	return nil
}
