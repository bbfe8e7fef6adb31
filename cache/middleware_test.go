package cache_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func newTextHandler(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

func serveRequest(handler http.Handler, r *http.Request) string {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, r)
	return reply.Body.String()
}

func hashBody(body io.Reader) string {
	hash := sha256.New()
	n, err := io.Copy(hash, body)
	return fmt.Sprintf("%d bytes, %x, %v", n, hash.Sum(nil), err)
}

// newInspectingHandler reads the body both ways before it passes a request to a handler that hashes it.
func newInspectingHandler(t *testing.T) (handler http.Handler, shown *[]string) {
	shown = new([]string)
	return openCache(t, cache.Config{}).Middleware(func(_ *cache.Cache, r *http.Request, body []byte) (http.Handler, error) {
		*shown = append(*shown, hashBody(bytes.NewReader(body)), hashBody(r.Body))
		return nil, r.Body.Close()
	})(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, hashBody(r.Body)) })), shown
}

func TestMiddlewarePreservesBody(t *testing.T) {
	for _, size := range []int64{0, 1, 5000, cache.MaxShortcutBody, cache.MaxShortcutBody + 1, 8 << 20} {
		for _, announced := range []int64{size, -1} {
			body := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{1}), size) }
			handler, shown := newInspectingHandler(t)
			r, expected := httptest.NewRequest(http.MethodPost, "/", body()), hashBody(body())
			r.ContentLength = announced
			testbed.AssertEqual(t, serveRequest(handler, r), expected)
			if size <= cache.MaxShortcutBody {
				testbed.AssertEqual(t, strings.Join(*shown, " and "), expected+" and "+expected)
			} else {
				testbed.AssertEqual(t, len(*shown), 0)
			}
		}
	}
}

func TestBodyErrorBypassesShortcut(t *testing.T) {
	body := func() io.Reader {
		return io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("cut")))
	}
	handler, shown := newInspectingHandler(t)
	testbed.AssertEqual(t, serveRequest(handler, httptest.NewRequest(http.MethodPost, "/", body())), hashBody(body()))
	testbed.AssertEqual(t, len(*shown), 0)
}

func TestLargeBodyIsNotBuffered(t *testing.T) {
	body := strings.NewReader(strings.Repeat("x", 1<<20))
	handler := openCache(t, cache.Config{}).Middleware(nil)(newTextHandler("handler"))
	testbed.AssertEqual(t, serveRequest(handler, httptest.NewRequest(http.MethodPost, "/", struct{ io.Reader }{body})), "handler")
	testbed.AssertEqual(t, 1<<20-body.Len(), cache.MaxShortcutBody+1)
}
