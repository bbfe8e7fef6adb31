package httpguard

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// Problem is an error response as in RFC 9457. Title is the text of the HTTP status, and Detail is the cause.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// NewProblem returns a Problem with the given HTTP status and detail.
func NewProblem(status int, detail string) Problem {
	return Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

var httpStatusByCode = map[protocol.Code]int{
	protocol.CodeInvalidArgument:    http.StatusBadRequest,
	protocol.CodeUnauthenticated:    http.StatusUnauthorized,
	protocol.CodePermissionDenied:   http.StatusForbidden,
	protocol.CodeNotFound:           http.StatusNotFound,
	protocol.CodeAlreadyExists:      http.StatusConflict,
	protocol.CodeFailedPrecondition: http.StatusConflict,
	protocol.CodeAborted:            http.StatusConflict,
	protocol.CodePurged:             http.StatusGone,
	protocol.CodeResourceExhausted:  http.StatusTooManyRequests,
	protocol.CodeUnimplemented:      http.StatusNotImplemented,
	protocol.CodeCanceled:           http.StatusServiceUnavailable,
	protocol.CodeUnavailable:        http.StatusServiceUnavailable,
	protocol.CodeDeadlineExceeded:   http.StatusGatewayTimeout,
}

// ToProblem maps the code of a protocol.Error to an HTTP status. Any other error maps to 500.
func ToProblem(err error) Problem {
	return NewProblem(cmp.Or(httpStatusByCode[protocol.GetCode(err)], http.StatusInternalServerError), err.Error())
}

// Error implements error.
func (p Problem) Error() string { return p.Detail }

// Write sends p as the complete response.
func (p Problem) Write(w http.ResponseWriter) {
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", ProblemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // fails only if the client has disconnected
}
