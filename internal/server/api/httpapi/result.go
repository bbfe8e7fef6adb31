package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

func (r *request) getOutput(q *waitQuery) error {
	run, err := r.readRun(newOutputRequest(r.getRunID()), q.Wait.value)
	if err != nil {
		return err
	}
	return r.sendResult(run)
}

func newOutputRequest(runID string) *protocol.GetInstanceRequest {
	return &protocol.GetInstanceRequest{InstanceId: runID, GetInputsAndOutputs: true, OmitInput: true}
}

// sendResult responds with 200 and the output, 422 and the failure, or 202 if run has not finished.
func (r *request) sendResult(run *protocol.OrchestrationState) error {
	if !run.OrchestrationStatus.IsTerminal() {
		return r.sendAccepted(run.InstanceId)
	}
	r.writer.Header().Set("Location", r.buildRunURL(run.InstanceId, ""))
	switch {
	case run.OrchestrationStatus == protocol.OrchestrationStatus_COMPLETED:
		return r.sendPayload(run.Output)
	case run.FailureDetails != nil:
		return r.sendFailure(run.FailureDetails)
	default:
		message := strings.TrimSuffix("the run was terminated: "+run.Output.GetValue(), ": ")
		return r.sendFailure(&protocol.TaskFailureDetails{ErrorType: protocol.TerminatedFailure, ErrorMessage: message})
	}
}

type acceptedResponse struct {
	ID    string   `json:"id"`
	Links runLinks `json:"links"`
}

type runLinks struct {
	Status    string `json:"status"`
	Output    string `json:"output"`
	History   string `json:"history"`
	Events    string `json:"events"`
	Terminate string `json:"terminate"`
}

func (r *request) sendAccepted(runID string) error {
	links := runLinks{
		Status:    r.buildRunURL(runID, ""),
		Output:    r.buildRunURL(runID, "/output"),
		History:   r.buildRunURL(runID, "/history"),
		Events:    r.buildRunURL(runID, "/events/{event}"),
		Terminate: r.buildRunURL(runID, "/terminate"),
	}
	r.writer.Header().Set("Location", links.Status)
	return r.sendBody(http.StatusAccepted, jsonType, encodeJSON(acceptedResponse{ID: runID, Links: links}))
}

func (r *request) buildRunURL(runID, suffix string) string {
	scheme := "http://"
	if httpguard.IsHTTPS(r.http) {
		scheme = "https://"
	}
	if r.Hub != protocol.DefaultHub {
		suffix += "?" + protocol.HubHeader + "=" + url.QueryEscape(r.Hub)
	}
	return scheme + r.http.Host + r.guard.Prefix() + "/api/instances/" + escapeSegment(runID) + suffix
}
