package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// apiClient sends HTTP requests to a running neo.
type apiClient struct {
	t    testing.TB
	addr string
}

// startInProcess runs c in this process, with temporary directories and a free port, until the test ends.
func startInProcess(t testing.TB, c serveCommand) apiClient {
	t.Helper()
	c.Store, c.Blobs, c.HTTP = filepath.Join(t.TempDir(), "store"), t.TempDir(), "127.0.0.1:0"
	listener, err := c.Listen()
	testbed.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		defer listener.Close()
		if err := c.serve(ctx, listener); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { testHTTPClient.CloseIdleConnections(); cancel(); serving.Wait() })
	return apiClient{t: t, addr: listener.Addr().String()}
}

var testHTTPClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// sendRequest takes a route such as "GET /api/count", and returns the status code, a space and the body.
func (client apiClient) sendRequest(route, body string) string {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(client.t.Context(), method, "http://"+client.addr+path,
		strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	response, err := testHTTPClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	responseBody, _ := io.ReadAll(response.Body) // a truncated body fails the comparison
	return fmt.Sprintf("%d %s", response.StatusCode, responseBody)
}

// assertResponse checks that the response starts with parts[0], the status code, and contains the other parts.
func (client apiClient) assertResponse(route, body string, parts ...string) {
	client.t.Helper()
	actual := client.sendRequest(route, body)
	for i, part := range parts {
		if !strings.Contains(actual, part) || (i == 0 && !strings.HasPrefix(actual, part)) {
			client.t.Errorf("%s returned %s, expected %q", route, actual, part)
		}
	}
}

func (client apiClient) waitForStatus(event Event, part string) {
	client.t.Helper()
	testbed.WaitUntil(client.t, "the status has "+part,
		func() bool { return strings.Contains(client.sendRequest("GET /api/status/"+event.ID, ""), part) })
}

func (client apiClient) waitForCount(n int) {
	client.t.Helper()
	expected := fmt.Sprintf("200 %d NEO events have been processed.", n)
	testbed.WaitUntil(client.t, expected, func() bool { return client.sendRequest("GET /api/count", "") == expected })
}

func encodeJSON(event Event) string {
	data, _ := json.Marshal(event) // the test events always encode
	return string(data)
}
