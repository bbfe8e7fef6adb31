package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/trigger"
)

// engineTimeout bounds how long a request waits for an unavailable engine.
const engineTimeout = 30 * time.Second

// newStartHandler uses the event's id as the instance id, which deduplicates events across retries and triggers.
func newStartHandler(client *perdure.Client) trigger.Handler {
	return trigger.Start(client, Process, func(e Event) string { return e.ID })
}

// newRouter returns the HTTP API. queue is nil if no queue is configured.
func newRouter(client *perdure.Client, queue trigger.Queue) (http.Handler, error) {
	start, err := trigger.HTTP("start", newStartHandler(client))
	if err != nil {
		return nil, err
	}
	a := api{client: client}
	mux := http.NewServeMux()
	mux.Handle("POST /api/start", start)
	mux.Handle("GET /api/count", endpoint(a.getCount))
	mux.Handle("GET /api/status/{id}", endpoint(a.getStatus))
	mux.Handle("POST /api/approval/{id}", endpoint(a.submitApproval))
	mux.Handle("POST /api/retry/{id}", endpoint(a.retryEvent))
	if queue != nil {
		mux.Handle("/api/dead-letters", trigger.DeadLettersHTTP(queue, newStartHandler(client)))
	}
	return mux, nil
}

// clientError is an error that is sent to the client with a 4xx status.
type clientError struct {
	status  int
	message string
}

func (r clientError) Error() string { return r.message }

type endpoint func(context.Context, http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), engineTimeout)
	defer cancel()
	err := e(ctx, w, r)
	if clientErr, ok := errors.AsType[clientError](err); ok {
		http.Error(w, clientErr.message, clientErr.status)
	} else if err != nil {
		slog.Error("request failed", "route", r.Pattern, "error", err)
		http.Error(w, "The engine is unavailable. Try again.", http.StatusServiceUnavailable)
	}
}

type api struct{ client *perdure.Client }

func (a api) getCount(ctx context.Context, w http.ResponseWriter, _ *http.Request) error {
	counter, found, err := perdure.Read(ctx, a.client, CounterKey)
	if err != nil {
		return err
	}
	if !found {
		return clientError{status: http.StatusNotFound, message: "No NEO event has been processed yet."}
	}
	fmt.Fprintf(w, "%d NEO events have been processed.", counter.Get())
	return nil
}

func (a api) getStatus(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	run, err := a.findRun(ctx, r)
	if err != nil {
		return err
	}
	report := map[string]any{"id": run.ID, "status": run.Status}
	switch run.Status {
	case perdure.Running:
		if stage, _ := strconv.Unquote(string(run.CustomStatus)); stage != "" {
			report["status"] = stage
		}
	case perdure.Completed:
		report["outcome"] = run.Output
	case perdure.Failed:
		report["error"] = run.Failure.Message
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(report)
}

func (a api) submitApproval(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	var approved *bool
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<10))
	if err != nil || json.Unmarshal(body, &approved) != nil || approved == nil {
		return clientError{status: http.StatusBadRequest, message: "The body must be true or false."}
	}
	run, err := a.findRun(ctx, r)
	if err != nil {
		return err
	}
	if err := perdure.Raise(ctx, a.client, Approval, run.ID, *approved); errors.Is(err, perdure.ErrWrongStatus) {
		return clientError{
			status:  http.StatusConflict,
			message: fmt.Sprintf("This event no longer accepts an approval: %v.", err),
		}
	} else if err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// retryEvent rewinds only the failed steps, so an event is never counted twice.
func (a api) retryEvent(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	run, err := a.findRun(ctx, r)
	if err != nil {
		return err
	}
	if err := a.client.Rewind(ctx, run.ID, "POST /api/retry"); errors.Is(err, perdure.ErrWrongStatus) {
		return clientError{status: http.StatusConflict, message: fmt.Sprintf("This event cannot be retried: %v.", err)}
	} else if err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// findRun returns the run with the request's id. It ignores other orchestrations, because apps can share a server.
func (a api) findRun(ctx context.Context, r *http.Request) (run perdure.Instance, err error) {
	notFound := clientError{status: http.StatusNotFound, message: "No event has this id."}
	id, err := parseEventID(r.PathValue("id"))
	if err != nil {
		return run, notFound
	}
	run, found, err := a.client.Instance(ctx, id)
	if err == nil && (!found || run.Name != Process.Name()) {
		return run, notFound
	}
	return run, err
}
