package httpapi

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

const idempotencyKeyHeader = "Idempotency-Key"

// request is one authenticated request to an endpoint, and its response.
type request struct {
	*server
	httpguard.Caller
	http   *http.Request
	writer http.ResponseWriter
	body   []byte
	// idempotencyKey is empty if the client sent none, or the endpoint is not deduplicated.
	idempotencyKey string
	// responseStatus is the status that was sent, for the metrics.
	responseStatus int
}

func (s *server) serveEndpoint(e endpoint, w http.ResponseWriter, httpRequest *http.Request) {
	r := &request{server: s, http: httpRequest, writer: w}
	startTime := time.Now()
	if err := r.runHandler(e); err != nil {
		r.sendError(err)
	}
	s.metrics.recordRequest(e.operationID, r.responseStatus, time.Since(startTime))
}

// runHandler authenticates the client before it reads the query or the body.
func (r *request) runHandler(e endpoint) (err error) {
	if r.Caller, err = r.guard.Identify(r.http); err != nil {
		return err
	}
	query := reflect.New(e.queryType)
	if err := decodeQuery(r.http.URL.RawQuery, query.Elem()); err != nil {
		return err
	}
	if err := r.readBody(e.options&acceptsBody != 0); err != nil {
		return err
	}
	if e.options&deduplicated != 0 {
		r.idempotencyKey = r.http.Header.Get(idempotencyKeyHeader)
	}
	return e.handle(r, query.Interface())
}

// executeCall sends call to the engine. If the request has an idempotency key, a repeat of call is deduplicated.
func (r *request) executeCall(call protocol.Call) (*protocol.Reply, error) {
	return r.executeScopedCall("", call)
}

// executeScopedCall is executeCall with an idempotency key that is deduplicated separately for each scope,
// such as the name of an event. The engine already separates keys by command and by run or entity.
func (r *request) executeScopedCall(scope string, call protocol.Call) (*protocol.Reply, error) {
	return r.executeRequest(r.http.Context(), &protocol.Request{Call: call, RequestId: r.deriveRequestID(scope)})
}

// errWaitTimeout means that the timeout of executeWithTimeout elapsed before the reply.
var errWaitTimeout = errors.New("wait timed out")

func (r *request) executeWithTimeout(timeout time.Duration, engineRequest *protocol.Request) (*protocol.Reply, error) {
	ctx, cancel := context.WithTimeout(r.http.Context(), timeout)
	defer cancel()
	reply, err := r.executeRequest(ctx, engineRequest)
	if protocol.GetCode(err) == protocol.CodeDeadlineExceeded {
		return nil, errWaitTimeout
	}
	return reply, err
}

func (r *request) executeRequest(ctx context.Context, engineRequest *protocol.Request) (*protocol.Reply, error) {
	if err := r.Grant.Check(engineRequest); err != nil {
		return nil, err
	}
	return r.node.Do(ctx, r.Hub, engineRequest)
}

func (r *request) deriveRequestID(scope string) string {
	if r.idempotencyKey == "" {
		return ""
	}
	return protocol.DeriveRequestID(scope, r.idempotencyKey)
}

func (r *request) getRunID() string { return r.http.PathValue("id") }

func (r *request) parseEntityID() (string, error) {
	return buildEntityID(r.http.PathValue("name"), r.http.PathValue("key"))
}

func buildEntityID(name, key string) (string, error) {
	// protocol.EntityID would replace invalid UTF-8 in name, and so address a different entity.
	if protocol.CheckName("name", name) != nil || strings.Contains(name, "@") {
		return "", newBadRequest("the entity name %.60q must be printable text without an @", name)
	}
	return protocol.EntityID(name, key), nil
}

var traceParentPattern = regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// parseTraceContext ignores a malformed traceparent or tracestate header, as W3C Trace Context specifies.
func (r *request) parseTraceContext() *protocol.TraceContext {
	const maxStateBytes = 512
	parent, state := r.http.Header.Get("Traceparent"), r.http.Header.Get("Tracestate")
	if !traceParentPattern.MatchString(parent) {
		return nil
	}
	if len(state) > maxStateBytes || protocol.CheckText("tracestate", state) != nil {
		state = ""
	}
	return &protocol.TraceContext{TraceParent: parent, TraceState: protocol.Optional(state)}
}
