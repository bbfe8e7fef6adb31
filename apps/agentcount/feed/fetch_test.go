package feed

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/fakeapi"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func startServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func newListingsSource(t *testing.T, server *httptest.Server) *Source {
	source, err := NewListingsSource(server.URL+fakeapi.BasePath, fakeapi.Key)
	testbed.Must(t, err)
	return source
}

func TestFetchRequestsAndParsesListingsFeed(t *testing.T) {
	api := &fakeapi.API{Listings: 110, Agents: 9}
	requestURIs := make(chan string, 1)
	source := newListingsSource(t, startServer(t, func(w http.ResponseWriter, r *http.Request) {
		requestURIs <- r.RequestURI
		api.ServeHTTP(w, r)
	}))

	page, err := source.Fetch(t.Context(), Request{Search: Garden, Number: 1})

	testbed.Must(t, err)
	testbed.AssertEqual(t, <-requestURIs, "/feeds/json/fake-key/?type=koop&zo=/amsterdam/tuin/&page=1&pagesize=25")
	if page.Total != 28 || page.Last != 2 || len(page.Listings) != 25 || page.Next != "" {
		t.Fatalf("got %+v", page)
	}
	if first := page.Listings[0]; first.AgentID != "24000" || first.AgentName != "Wester Wonen" || !first.Sold ||
		page.Listings[1].Sold {
		t.Errorf("got %+v", page.Listings[:2])
	}
}

func newResponseHandler(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestFetchClassifiesErrorsAndRedactsKey(t *testing.T) {
	for name, c := range map[string]struct {
		handler              http.HandlerFunc
		validated, permanent bool
		message              string
		retryAfter           time.Duration
	}{
		"limit by phrase":   {handler: func(w http.ResponseWriter, _ *http.Request) { fakeapi.WriteRateLimitError(w, "") }, retryAfter: defaultRetryAfter},
		"wait in seconds":   {handler: newResponseHandler(429, "", "Retry-After", "7"), retryAfter: 7 * time.Second},
		"wait until a date": {handler: newResponseHandler(503, "", "Date", "Mon, 01 Jan 2001 10:00:00 GMT", "Retry-After", "Mon, 01 Jan 2001 10:02:00 GMT"), retryAfter: 2 * time.Minute},
		"wait for decades":  {handler: newResponseHandler(429, "", "Retry-After", "1800000000"), permanent: true, message: "exceeds the limit of 24 hours"},
		"wrong key":         {handler: newResponseHandler(401, "no such key: "+fakeapi.Key), permanent: true, message: "check ApiKey"},
		"401 after success": {handler: newResponseHandler(401, ""), validated: true, message: "401"},
		"wrong address":     {handler: newResponseHandler(404, fakeapi.Key), permanent: true, message: "404"},
		"server error":      {handler: newResponseHandler(500, fakeapi.Key), message: "500"},
		"XML":               {handler: newResponseHandler(200, "\uFEFF<Objects/>"), message: "XML"},
		"truncated":         {handler: newResponseHandler(200, `{"Objects":[{"Id":"a"`), message: "not valid JSON"},
		"other JSON":        {handler: newResponseHandler(200, `{"Message":"oops"}`), message: "no array at $.Objects"},
		"connection closed": {handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, message: "cannot be reached"},
		"bad redirect":      {handler: newResponseHandler(302, "", "Location", "/%zz/"+fakeapi.Key), message: "{key}"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := newListingsSource(t,
				startServer(t, c.handler)).Fetch(t.Context(), Request{Number: 1, Validated: c.validated})
			retryAfter, _ := perdure.ThrottledFor(err)
			if err == nil || retryAfter != c.retryAfter || perdure.IsPermanent(err) != c.permanent ||
				!strings.Contains(err.Error(), c.message) ||
				strings.Contains(err.Error(), fakeapi.Key) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// inProcessTransport calls a handler without a network, so that time can be simulated.
type inProcessTransport struct{ http.HandlerFunc }

func (p *inProcessTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func TestFetchFailsAfterThrottleTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, err := NewListingsSource("http://localhost"+fakeapi.BasePath, fakeapi.Key)
		testbed.Must(t, err)
		api := new(inProcessTransport)
		source.client.Transport = api
		// countThrottledRequests returns the number of throttled requests before a permanent error, at most 100.
		countThrottledRequests := func(seconds string) (n int) {
			api.HandlerFunc = newResponseHandler(503, "", "Retry-After", seconds)
			for ; n < 100; n++ {
				_, err := source.Fetch(t.Context(), Request{Number: 1})
				wait, throttled := perdure.ThrottledFor(err)
				if !throttled {
					break
				}
				time.Sleep(wait) // simulated
			}
			return n
		}
		testbed.AssertEqual(t, countThrottledRequests("600"), 7) // the first delay, plus throttleTimeout
		time.Sleep(24 * time.Hour)
		testbed.AssertEqual(t, countThrottledRequests("7200"), 2) // the idle time has reset the deadline
		api.HandlerFunc = (&fakeapi.API{}).ServeHTTP
		_, err = source.Fetch(t.Context(), Request{Number: 1})
		testbed.Must(t, err)
		testbed.AssertEqual(t, countThrottledRequests("600"), 7) // the successful response has reset the deadline
	})
}

func TestFetchReadsReasonPhraseFromHTTP2CapableServer(t *testing.T) {
	server := httptest.NewUnstartedServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fakeapi.WriteRateLimitError(w, "") }),
	)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	source := newListingsSource(t, server)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	source.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}

	_, err := source.Fetch(t.Context(), Request{Number: 1})

	if _, throttled := perdure.ThrottledFor(err); !throttled {
		t.Errorf("got %v", err)
	}
}
