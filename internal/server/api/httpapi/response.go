package httpapi

import (
	"encoding/json"

	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

func (r *request) sendBody(status int, contentType string, body []byte) error {
	r.writer.Header().Set("Content-Type", contentType)
	r.writer.Header().Set("Content-Length", strconv.Itoa(len(body)))
	r.responseStatus = status
	r.writer.WriteHeader(status)
	_, _ = r.writer.Write(body) // fails only if the client has disconnected
	return nil
}

func (r *request) sendJSON(value any) error {
	return r.sendBody(http.StatusOK, jsonType, encodeJSON(value))
}

// sendStatus responds with status and no body if err is nil. Otherwise it returns err.
func (r *request) sendStatus(status int, err error) error {
	if err == nil {
		r.responseStatus = status
		r.writer.WriteHeader(status)
	}
	return err
}

// sendPayload sends payload verbatim, as JSON or plain text. A browser executes neither media type,
// and the guard's headers forbid content sniffing.
func (r *request) sendPayload(payload protocol.Payload) error {
	body := []byte(payload.GetValue())
	if json.Valid(body) {
		return r.sendBody(http.StatusOK, jsonType, body)
	}
	return r.sendBody(http.StatusOK, textType, body)
}

// sendPage sends {"items": [...], "next": nextCursor}, without "next" if nextCursor is empty.
func sendPage[Row any](r *request, rows []Row, nextCursor string, encodeRow func(Row) jsonObject) error {
	items := make([][]byte, len(rows))
	for i, row := range rows {
		items[i] = encodeRow(row)
	}
	page := jsonObject(slices.Concat([]byte(`{"items":[`), bytes.Join(items, []byte(",")), []byte("]}")))
	if nextCursor != "" {
		page = page.appendMember("next", encodeJSON(nextCursor))
	}
	return r.sendBody(http.StatusOK, jsonType, page)
}

// failureProblem is the response to a valid request whose run or operation failed.
type failureProblem struct {
	httpguard.Problem
	Failure *model.Failure `json:"failure"`
}

// sendFailure uses 422 because clients and proxies retry a 5xx status, whereas a failure in user code is final.
func (r *request) sendFailure(details *protocol.TaskFailureDetails) error {
	const status = http.StatusUnprocessableEntity
	problem := failureProblem{
		Problem: httpguard.NewProblem(status, cmp.Or(details.GetErrorMessage(), details.GetErrorType())),
		Failure: model.NewFailure(details),
	}
	return r.sendBody(status, httpguard.ProblemType, encodeJSON(problem))
}

func (r *request) sendError(err error) {
	problem, ok := errors.AsType[httpguard.Problem](err)
	if !ok {
		problem = httpguard.ToProblem(err)
	}
	r.responseStatus = problem.Status
	problem.Write(r.writer)
}

func newBadRequest(format string, args ...any) error {
	return httpguard.NewProblem(http.StatusBadRequest, fmt.Sprintf(format, args...))
}

func newRunNotFound(id string) error {
	return httpguard.NewProblem(http.StatusNotFound, fmt.Sprintf("no instance has the id %.300q", id))
}

func newEntityNotFound(id string) error {
	return httpguard.NewProblem(http.StatusNotFound, fmt.Sprintf("the entity %.300q has no state", id))
}
