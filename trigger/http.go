package trigger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure"
)

const (
	keyHeader    = "Idempotency-Key"
	maxBodyBytes = 4 << 20
	// requestTimeout bounds a request, because the client waits indefinitely for an unavailable engine.
	requestTimeout = 30 * time.Second
)

// HTTP passes the body of each request to handle. Mount it on a pattern such as "POST /orders", behind your own
// authentication. The message id is the Idempotency-Key header, or a new UUID if that is absent. The response has
// the id in the same header, so that a failed request can be retried without applying twice.
//
// The response is 202 with {"id": ...} once the message is durable. Otherwise it is {"error": ...} with 400 for a
// rejected message, 409 for [perdure.ErrWrongStatus], 410 for [perdure.ErrPurged], 413 for a body over 4 MiB, 500
// for [perdure.ErrOutcomeUnknown], and 503 if the trigger is disabled or handle returned another error. HTTP
// itself returns an error only if the setting that disables the trigger is malformed.
func HTTP(name string, handle Handler, options ...Option) (http.Handler, error) {
	c := newConfig(name, options)
	disabled, err := c.isDisabled()
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if disabled {
			writeError(w, http.StatusServiceUnavailable, "this trigger is disabled")
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			writeError(w, http.StatusRequestEntityTooLarge, "the body is over the limit of 4 MiB")
			return
		} else if err != nil {
			writeError(w, http.StatusBadRequest, "reading the body: "+err.Error())
			return
		}

		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		key := cmp.Or(r.Header.Get(keyHeader), uuid.NewString())
		w.Header().Set(keyHeader, key)
		id, err := handle(ctx, Message{ID: key, Body: body})
		switch {
		case err == nil:
			writeJSON(w, http.StatusAccepted, map[string]string{"id": id})
		case errors.Is(err, perdure.ErrInvalid):
			writeError(w, http.StatusBadRequest, err.Error())
		case errors.Is(err, perdure.ErrPurged):
			writeError(w, http.StatusGone, err.Error())
		case errors.Is(err, perdure.ErrWrongStatus):
			writeError(w, http.StatusConflict, err.Error())
		case errors.Is(err, perdure.ErrOutcomeUnknown):
			c.log.Error("the outcome of a request is unknown", "error", err)
			writeError(w, http.StatusInternalServerError, "the outcome is unknown and the dedup window is ending, so a repeated request could apply twice")
		default:
			c.log.Error("a request could not be made durable", "error", err)
			writeError(w, http.StatusServiceUnavailable, "the request may not have been recorded; send it again with the "+keyHeader+" of this answer")
		}
	}), nil
}

func writeError(w http.ResponseWriter, status int, reason string) {
	writeJSON(w, status, map[string]string{"error": reason})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // an error means that the client disconnected
}
