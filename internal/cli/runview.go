package cli

import (
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// runView is a run as the commands print it.
type runView struct {
	model.Run
	Input            payload           `json:"input,omitempty"`
	Output           payload           `json:"output,omitempty"`
	CustomStatus     payload           `json:"customStatus,omitempty"`
	Waits            []*model.WaitView `json:"waits,omitempty"`
	OmittedWaitCount int               `json:"moreWaits,omitempty"`

	statusCode model.Status
}

func newRunView(state *protocol.OrchestrationState) runView {
	return runView{
		Run:          model.NewRun(state),
		Input:        payload(state.GetInput().GetValue()),
		Output:       payload(state.GetOutput().GetValue()),
		CustomStatus: payload(state.GetCustomStatus().GetValue()),
		statusCode:   state.GetOrchestrationStatus(),
	}
}

func (r runView) formatCells() []string {
	status := r.Status
	endTime := r.Ended
	if endTime.IsZero() {
		endTime = time.Now()
		if r.Stalled != "" && r.statusCode != protocol.OrchestrationStatus_SUSPENDED {
			status = "stalled"
		}
	}
	return []string{r.ID, r.Name, status, formatTime(r.Created), formatDuration(max(endTime.Sub(r.Created), 0))}
}

// connectAndGetRun connects, and returns a run that must exist.
func connectAndGetRun(s *session, id runID) (*client, runView, error) {
	client, err := s.connect()
	if err != nil {
		return nil, runView{}, err
	}
	run, err := client.getRun(string(id))
	return client, run, err
}

// getRun returns a run with its payloads, or an error with exitNotFound.
func (c *client) getRun(id string) (runView, error) {
	return c.fetchRun(id, model.NewGetRunCall(id, true))
}

// waitForCompletion is getRun after the run has finished.
func (c *client) waitForCompletion(id string) (runView, error) {
	request := &protocol.GetInstanceRequest{InstanceId: id, GetInputsAndOutputs: true}
	return c.fetchRun(id, &protocol.Request_AwaitEnd{AwaitEnd: request})
}

func (c *client) fetchRun(id string, call protocol.Call) (runView, error) {
	reply, err := c.sendIdempotent(call)
	if err != nil {
		return runView{}, err
	}
	if !reply.GetInstance().GetExists() {
		return runView{}, newExitError(exitNotFound, "no run has the id %q in the task hub %s", id, c.hub)
	}
	return newRunView(reply.GetInstance().GetOrchestrationState()), nil
}
