package cache

import (
	"bytes"
	"io"
	"net/http"
)

// MaxShortcutBody is the largest body that is passed to a [Shortcut]. A larger request bypasses the shortcut.
const MaxShortcutBody = 64 << 10

// Shortcut looks at a request, its whole body and the cache. It returns the handler that answers in
// place of the usual one, or nil to let the request pass. An error lets it pass too. It must not
// change the body's bytes or the headers.
type Shortcut func(c *Cache, r *http.Request, body []byte) (http.Handler, error)

// Middleware puts a shortcut in front of a handler. Whichever handler gets the request reads the body
// from its first byte as it was sent, and a large one is streamed, not held.
func (c *Cache) Middleware(shortcut Shortcut) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > MaxShortcutBody {
				next.ServeHTTP(w, r)
				return
			}
			prefix, end := readBodyPrefix(r)
			handler := next
			if end == io.EOF { //nolint:errorlint // a wrapped EOF is a broken body
				if override, err := shortcut(c, rewindRequest(r, prefix, end), prefix); err == nil && override != nil {
					handler = override
				}
			}
			handler.ServeHTTP(w, rewindRequest(r, prefix, end))
		})
	}
}

// readBodyPrefix reads until the body ends (end is io.EOF), fails, or exceeds MaxShortcutBody (end is nil).
func readBodyPrefix(r *http.Request) (prefix []byte, end error) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, io.EOF
	}
	const maxPreallocation = 4 << 10 // allocate for the bytes that arrive, not for Content-Length
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxPreallocation)+bytes.MinRead))
	if _, end = buffer.ReadFrom(io.LimitReader(r.Body, MaxShortcutBody+1)); end == nil && buffer.Len() <= MaxShortcutBody {
		end = io.EOF
	}
	return buffer.Bytes(), end
}

// rewindRequest returns a copy of r whose body starts at its first byte.
func rewindRequest(r *http.Request, prefix []byte, end error) *http.Request {
	copied := *r
	if r.Body != nil && r.Body != http.NoBody {
		copied.Body = &rewoundBody{ReadCloser: r.Body, prefix: prefix, end: end}
	}
	return &copied
}

// rewoundBody returns the buffered prefix, followed by the error that ended it or else the remaining body.
type rewoundBody struct {
	io.ReadCloser
	prefix []byte
	end    error
}

func (b *rewoundBody) Read(p []byte) (int, error) {
	switch {
	case len(b.prefix) > 0:
		n := copy(p, b.prefix)
		b.prefix = b.prefix[n:]
		return n, nil
	case b.end != nil:
		return 0, b.end
	}
	return b.ReadCloser.Read(p)
}
