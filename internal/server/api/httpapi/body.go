package httpapi

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

const (
	bodyReadTimeout = 2 * time.Minute
	// minBodyLimit applies if the payload limit is lower, so that a bulk request's list of ids still fits.
	minBodyLimit = 1 << 20
)

// readBody reads the body into r.body. Unless isAccepted is set, it rejects any body other than {} or null.
func (r *request) readBody(isAccepted bool) error {
	if r.http.ContentLength == 0 {
		return nil
	}
	limit := max(r.node.Limits().PayloadBytes, minBodyLimit)
	if r.http.ContentLength > int64(limit) {
		return r.newBodyTooLarge()
	}
	controller := http.NewResponseController(r.writer)
	// This fails if an application's middleware wraps the ResponseWriter. The read then has no deadline.
	_ = controller.SetReadDeadline(time.Now().Add(bodyReadTimeout))
	body := bytes.NewBuffer(make([]byte, 0, max(r.http.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(r.writer, r.http.Body, int64(limit))); err != nil {
		if errors.As(err, new(*http.MaxBytesError)) {
			return r.newBodyTooLarge()
		}
		return newBadRequest("the body is incomplete: %v", err)
	}
	_ = controller.SetReadDeadline(time.Time{}) // the deadline would otherwise cancel a long wait
	r.body = body.Bytes()
	if !isAccepted && !slices.Contains([]string{"", "{}", "null"}, string(bytes.TrimSpace(r.body))) {
		return newBadRequest("this request takes no body; its options are query parameters")
	}
	return nil
}

func (r *request) newBodyTooLarge() error {
	detail := fmt.Sprintf("the body is too large; the limit is %d bytes", r.node.Limits().PayloadBytes)
	return httpguard.NewProblem(http.StatusRequestEntityTooLarge, detail)
}

// parsePayload returns the body verbatim. If the Content-Type implies JSON, it rejects invalid JSON,
// so that the error reaches the client instead of failing the run later.
func (r *request) parsePayload() (protocol.Payload, error) {
	if len(r.body) > r.node.Limits().PayloadBytes {
		return nil, r.newBodyTooLarge()
	}
	if len(r.body) > 0 && isJSONContentType(r.http.Header.Get("Content-Type")) && !json.Valid(r.body) {
		return nil, newBadRequest("the body is not JSON: %s. Send other text as Content-Type: text/plain",
			describeJSONError(r.body))
	}
	return protocol.Optional(string(r.body)), nil
}

// isJSONContentType also accepts a missing type, and the form type that curl -d sends.
func isJSONContentType(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return mediaType == "" || mediaType == "application/x-www-form-urlencoded" || strings.HasSuffix(mediaType, "json")
}

func describeJSONError(body []byte) string {
	if bytes.HasPrefix(body, []byte("\uFEFF")) || bytes.HasPrefix(body, []byte("\xFF\xFE")) {
		return "it starts with a byte order mark, so save it as plain UTF-8"
	}
	err := json.Unmarshal(body, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("%v at byte %d", err, syntax.Offset)
	}
	return fmt.Sprint(err)
}

// decodeBody decodes the body into target. It rejects an unknown field, which could be a misspelled filter.
func (r *request) decodeBody(target any) error {
	if !json.Valid(r.body) {
		return newBadRequest("the body is not JSON: %s", describeJSONError(r.body))
	}
	// encoding/json would replace invalid UTF-8, which changes an id, and ignore all but the last of a repeated field.
	if _, err := jsontext.NewDecoder(bytes.NewReader(r.body)).ReadValue(); err != nil {
		return newBadRequest("the body is not valid JSON: %.300s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return newBadRequest("the body does not match the schema: %.300s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
