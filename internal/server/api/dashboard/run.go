package dashboard

import (
	"io"
	"slices"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type runData struct {
	Run              *protocol.OrchestrationState
	Actions          []*action
	Waits            []waitRow
	OmittedWaitCount int

	EventCount, StepCount, PendingStepCount, FailedStepCount int
	// A page has either the Timeline or the Events.
	Timeline timeline
	Events   []eventRow
	Window   window
}

func (c *requestContext) getRun(id string) (*protocol.OrchestrationState, error) {
	reply, err := c.sendCall(model.NewGetRunCall(id, true))
	if err == nil && !reply.GetInstance().Exists {
		err = protocol.Errorf(protocol.CodeNotFound, "the task hub %q has no run %.300q", c.Hub, id)
	}
	return reply.GetInstance().GetOrchestrationState(), err
}

func (c *requestContext) getHistory(id string) ([]*protocol.HistoryEvent, error) {
	reply, err := c.sendCall(model.NewGetHistoryCall(id))
	if err != nil {
		return nil, err
	}
	return protocol.DecodeHistory(reply.GetHistory().Chunks)
}

func (c *requestContext) showRun() error {
	id := c.GetQuery("id")
	from, err := c.parsePositiveInt("from")
	if err != nil {
		return err
	}
	run, err := c.getRun(id)
	if err != nil {
		return err
	}
	waitsReply, err := c.sendCall(model.NewGetWaitsCall(id))
	if err != nil {
		return err
	}
	events, err := c.getHistory(id)
	if err != nil {
		return err
	}
	data := runData{Run: run, Actions: c.filterAllowed(listRunActions(run.OrchestrationStatus)...)}
	data.addWaits(waitsReply.GetWaits())
	if slices.ContainsFunc(data.Waits, func(w waitRow) bool { return w.Parked && !protocol.IsEntityID(w.Name) }) {
		data.Actions = append(c.filterAllowed(retry), data.Actions...)
	}
	data.addHistory(events, c.GetQuery("view"), from)
	c.renderPage(page{Template: "run", Title: run.Name + " " + id, Section: "runs", Live: true, Data: data})
	return nil
}

func (d *runData) addHistory(events []*protocol.HistoryEvent, view string, from int) {
	steps := model.BuildSteps(events)
	filterByPhase := func(phase model.StepPhase) []*model.Step {
		return slices.DeleteFunc(slices.Clone(steps), func(step *model.Step) bool { return step.Phase != phase })
	}
	pending := filterByPhase(model.PhasePending)
	failed := filterByPhase(model.PhaseFailed)
	d.EventCount = len(events)
	d.StepCount = len(steps)
	d.PendingStepCount = len(pending)
	d.FailedStepCount = len(failed)
	switch view {
	case "events":
		events, d.Window = selectWindow(events, from)
		d.Events = buildEventRows(events, d.Window.From)
		return
	case "open":
		steps = pending
	case "failed":
		steps = failed
	}
	steps, d.Window = selectWindow(steps, from)
	d.Timeline = buildTimeline(steps, d.Run.CreatedTimestamp.AsTime())
}

// servePayload sends one complete, unmodified payload as plain text.
func (c *requestContext) servePayload() error {
	payload, err := c.findPayload(c.GetQuery("id"), c.GetQuery("of"))
	if err != nil {
		return err
	}
	if payload == nil {
		return protocol.NewError(protocol.CodeNotFound, "there is no such payload")
	}
	c.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(c.w, payload.Value) // fails only if the client has disconnected
	return nil
}

func (c *requestContext) findPayload(id, source string) (protocol.Payload, error) {
	switch source {
	case "state":
		entity, err := c.getEntity(id)
		return entity.GetSerializedState(), err
	case "signal":
		return c.findSignalInput(id, c.GetQuery("signal"))
	case "event":
		number, err := c.parsePositiveInt("event")
		if err != nil {
			return nil, err
		}
		events, err := c.getHistory(id)
		if err != nil || number > len(events) {
			return nil, err
		}
		return getEventPayload(events[number-1]), nil
	default:
		run, err := c.getRun(id)
		payloads := map[string]protocol.Payload{
			"input":  run.GetInput(),
			"output": run.GetOutput(),
			"status": run.GetCustomStatus(),
		}
		return payloads[source], err
	}
}
