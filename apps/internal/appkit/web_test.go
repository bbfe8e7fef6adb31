package appkit_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/apps/internal/appkit"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestRequireAuthAcceptsOnlyKeyOrLocalRequests(t *testing.T) {
	for _, c := range []struct {
		key, url, header, value string
		expectedStatus          int
	}{
		{"k", "http://app.example/", "X-Functions-Key", "k", 200},
		{"k", "http://app.example/?code=k", "", "", 200},
		{"k", "http://localhost/", "", "", 401},
		{"k", "http://localhost/?code=kk", "", "", 401},
		{"", "http://localhost:7071/", "", "", 200},
		{"", "http://[::1]:7071/", "", "", 200},
		{"", "http://app.example/", "", "", 403},
		{"", "http://127.0.0.1:7071/", "X-Forwarded-For", "192.0.2.1", 403},
		{"k", "http://127.0.0.1:7071/?code=k", "X-Forwarded-For", "192.0.2.1", 200},
		{"", "http://localhost/", "Sec-Fetch-Site", "cross-site", 403},
	} {
		request := httptest.NewRequest(http.MethodPost, c.url, nil)
		response := httptest.NewRecorder()
		request.Header.Set(c.header, c.value)
		next := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		appkit.Web{FunctionKey: c.key}.RequireAuth(next).ServeHTTP(response, request)
		if response.Code != c.expectedStatus {
			t.Errorf("%+v returned %d", c, response.Code)
		}
	}
}

func TestListenRequiresKeyForNonLoopbackAddress(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := (appkit.Web{HTTP: address}).Listen(); err == nil ||
			!strings.Contains(err.Error(), "--function-key") {
			t.Errorf("%s returned %v", address, err)
		}
	}
}

// closeNotifyingListener closes the channel closed when the server stops accepting connections.
type closeNotifyingListener struct {
	net.Listener
	closed chan struct{}
}

func (w closeNotifyingListener) Close() error {
	close(w.closed)
	return w.Listener.Close()
}

func TestServeDrainsInFlightRequest(t *testing.T) {
	web := appkit.Web{HTTP: "127.0.0.1:0"}
	listener, err := web.Listen()
	testbed.Must(t, err)
	watched := closeNotifyingListener{Listener: listener, closed: make(chan struct{})}
	serveErr := make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		serveErr <- web.Serve(ctx, watched, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			stop()
			<-watched.closed
			_, _ = io.WriteString(w, "finished")
		}))
	}()

	response, err := http.Get("http://" + listener.Addr().String())
	testbed.Must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "finished" {
		t.Errorf("got %q", body)
	}
	testbed.Must(t, <-serveErr)
}
