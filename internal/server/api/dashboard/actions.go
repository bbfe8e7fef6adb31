package dashboard

import (
	"net/url"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// action is a management action. Each has a confirmation form that explains it.
type action struct {
	Name, Label, Explanation string
	// SuccessNotice is shown on the page that follows the action.
	SuccessNotice string
	IsDangerous   bool
	Fields        []formField
	// listPath is the redirect target if the action deleted its target, or had several.
	listPath      string
	deletesTarget bool
	// returnsToList redirects to listPath even for one target, unless the form's origin is "entity".
	returnsToList bool
	// replacesState enables checkStateUnchanged.
	replacesState bool
	// statusRule identifies the statuses in which the action succeeds without changing a run. It may be zero.
	statusRule model.StatusRule
	// buildCall returns the call for one target, or the error of a failed precondition.
	buildCall func(id string, form url.Values) (protocol.Call, error)
}

// formField is an input of an action's form.
type formField struct {
	Name, Label, Hint string
	// Kind is "text", "json", "checkbox", "readonly" or "hidden".
	Kind     string
	Required bool
}

var (
	reasonField    = formField{Name: "reason", Label: "Reason", Kind: "text"}
	inputField     = formField{Name: "input", Label: "Input", Hint: "JSON. Put text in double quotes.", Kind: "json"}
	recursiveField = formField{Name: "recursive", Label: "Also its children, and theirs", Kind: "checkbox"}
	stateHash      = formField{Name: stateHashField, Kind: "hidden"}
	signalFields   = []formField{
		{Name: "signal", Label: "Failed signal", Kind: "readonly", Required: true},
		{Name: "origin", Kind: "hidden"},
	}
)

const busyEntityRule = "An entity that is locked or has queued work is rejected, unless it is stalled or parked: then its queue runs again."

var (
	start = &action{
		Name:          "start",
		Label:         "Start a run",
		SuccessNotice: "Started",
		listPath:      "/runs",
		Explanation:   "The run is pending until a worker with its orchestration is connected.",
		Fields: []formField{
			{Name: "name", Label: "Orchestration", Kind: "text", Required: true},
			{Name: "version", Label: "Version", Kind: "text"},
			{Name: "id", Label: "Id", Hint: "Leave it empty for a random one.", Kind: "text"},
			inputField,
		},
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewStartCall(model.Start{
				ID:      id,
				Name:    form.Get("name"),
				Version: form.Get("version"),
				Input:   protocol.Optional(form.Get("input")),
			}), nil
		},
	}
	raise = &action{
		Name:          "raise",
		Label:         "Send an event",
		SuccessNotice: "Event sent",
		listPath:      "/runs",
		Explanation:   "The event is kept until the run reads it.",
		Fields:        []formField{{Name: "name", Label: "Event", Kind: "text", Required: true}, inputField},
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			event := model.Event{RunID: id, Name: form.Get("name"), Input: protocol.Optional(form.Get("input"))}
			return model.NewRaiseCall(event), nil
		},
	}
	suspend = &action{
		Name:          "suspend",
		Label:         "Suspend",
		SuccessNotice: "Suspended",
		listPath:      "/runs",
		Fields:        []formField{reasonField},
		Explanation:   "The run's code pauses until you resume it. It keeps its locks, and its activities and timers continue.",
		statusRule:    model.SuspendRule,
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewSuspendCall(id, form.Get("reason")), nil
		},
	}
	resume = &action{
		Name:          "resume",
		Label:         "Resume",
		SuccessNotice: "Resumed",
		listPath:      "/runs",
		Fields:        []formField{reasonField},
		Explanation:   "A suspended run continues, with the events that arrived meanwhile.",
		statusRule:    model.ResumeRule,
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewResumeCall(id, form.Get("reason")), nil
		},
	}
	terminate = &action{
		Name:          "terminate",
		Label:         "Terminate",
		SuccessNotice: "Terminated",
		IsDangerous:   true,
		listPath:      "/runs",
		Fields:        []formField{reasonField, recursiveField},
		Explanation:   "The run ends at once, and no more of its code runs. Its locks are freed and its transaction is aborted. Running activities continue, and their results are discarded.",
		statusRule:    model.TerminateRule,
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewTerminateCall(id, form.Get("reason"), form.Has("recursive")), nil
		},
	}
	terminateChildren = &action{
		Name:          "terminate-children",
		Label:         "Terminate children",
		SuccessNotice: "Any live children are terminated",
		IsDangerous:   true,
		listPath:      "/runs",
		Fields:        []formField{reasonField},
		Explanation:   "The live children of the finished run end at once, and so do theirs. If the run has become live again, it ends too.",
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewTerminateCall(id, form.Get("reason"), true), nil
		},
	}
	rewind = &action{
		Name:          "rewind",
		Label:         "Rewind",
		SuccessNotice: "Rewound",
		listPath:      "/runs",
		Explanation:   "The failed run continues. Its failed activities and children run once more, and what succeeded does not. A run that could only fail again is rejected, with the reason.",
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewRewindCall(id, form.Get("reason")), nil
		},
	}
	restart = &action{
		Name:          "restart",
		Label:         "Restart",
		SuccessNotice: "Restarted",
		listPath:      "/runs",
		Explanation:   "A new run starts from the beginning, with the same input and a new id.",
		Fields: []formField{
			{Name: "replace", Label: "Keep the id, and delete this run's history", Kind: "checkbox"},
		},
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewRestartCall(id, !form.Has("replace")), nil
		},
	}
	purge = &action{
		Name:          "purge",
		Label:         "Purge",
		SuccessNotice: "Purged",
		IsDangerous:   true,
		listPath:      "/runs",
		deletesTarget: true,
		Fields:        []formField{recursiveField},
		Explanation:   "The finished run is deleted, with its history. This cannot be undone.",
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewPurgeCall(id, form.Has("recursive"))
		},
	}
	retry = &action{
		Name:          "retry",
		Label:         "Retry parked work",
		SuccessNotice: "Dispatched again",
		listPath:      "/parked",
		Explanation:   "The work goes to a worker again. Fix its code first, or it will crash that worker too.",
		buildCall: func(id string, _ url.Values) (protocol.Call, error) {
			return model.NewRetryParkedCall(id), nil
		},
	}
	signal = &action{
		Name:          "signal",
		Label:         "Signal",
		SuccessNotice: "Signal sent",
		listPath:      "/entities",
		Explanation:   "The operation joins the entity's queue. Its result is discarded. If it fails, it is listed under Failed signals.",
		Fields:        []formField{{Name: "name", Label: "Operation", Kind: "text", Required: true}, inputField},
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			input := protocol.Optional(form.Get("input"))
			return model.NewSignalCall(model.Operation{EntityID: id, Name: form.Get("name"), Input: input}), nil
		},
	}
	deleteEntity = &action{
		Name:          "delete",
		Label:         "Delete",
		SuccessNotice: "Deleted",
		IsDangerous:   true,
		listPath:      "/entities",
		deletesTarget: true,
		Explanation:   "The entity's state is deleted, without running its code. This cannot be undone. " + busyEntityRule,
		Fields:        []formField{stateHash},
		replacesState: true,
		buildCall: func(id string, _ url.Values) (protocol.Call, error) {
			return model.NewDeleteEntityCall(id)
		},
	}
	putState = &action{
		Name:          "put",
		Label:         "Set state",
		SuccessNotice: "State set",
		listPath:      "/entities",
		Explanation:   "The entity's state is replaced, without running its code. A state that no connected worker can decode is rejected. " + busyEntityRule,
		Fields: []formField{
			{Name: "state", Label: "State", Hint: inputField.Hint, Kind: "json", Required: true},
			stateHash,
		},
		replacesState: true,
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewPutEntityCall(id, protocol.Optional(form.Get("state")))
		},
	}
	skipOperation = &action{
		Name:          "skip",
		Label:         "Skip operation",
		SuccessNotice: "Operation skipped",
		IsDangerous:   true,
		listPath:      "/entities",
		Explanation:   "The operation that blocks the queue fails, and those behind it run. Its caller gets the failure. A signal is listed under Failed signals, where you can retry it.",
		buildCall: func(id string, _ url.Values) (protocol.Call, error) {
			return model.NewSkipOperationCall(id), nil
		},
	}
	retrySignal = &action{
		Name:          "retry-signal",
		Label:         "Retry signal",
		SuccessNotice: "Signal queued again",
		listPath:      "/failed-signals",
		returnsToList: true,
		Fields:        signalFields,
		Explanation:   "The signal moves to the end of the entity's queue. If it fails again, it is listed under a new id.",
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewRetrySignalCall(id, form.Get("signal")), nil
		},
	}
	discardSignal = &action{
		Name:          "discard-signal",
		Label:         "Discard signal",
		SuccessNotice: "Signal discarded",
		IsDangerous:   true,
		listPath:      "/failed-signals",
		returnsToList: true,
		Fields:        signalFields,
		Explanation:   "The failed signal is deleted, and its operation never runs. This cannot be undone.",
		buildCall: func(id string, form url.Values) (protocol.Call, error) {
			return model.NewDiscardSignalCall(id, form.Get("signal")), nil
		},
	}
)

var actions = []*action{
	start, raise, suspend, resume, terminate, terminateChildren, rewind, restart, purge, retry,
	signal, putState, deleteEntity, skipOperation, retrySignal, discardSignal,
}

func listRunActions(status protocol.OrchestrationStatus) []*action {
	switch {
	case status == protocol.OrchestrationStatus_FAILED:
		return []*action{rewind, restart, terminateChildren, purge}
	case status.IsTerminal():
		return []*action{restart, terminateChildren, purge}
	case status == protocol.OrchestrationStatus_SUSPENDED:
		return []*action{resume, raise, terminate}
	default:
		return []*action{raise, suspend, terminate}
	}
}

// filterAllowed returns nil for a read-only caller, and otherwise candidates.
func (c *requestContext) filterAllowed(candidates ...*action) []*action {
	if c.Grant.ReadOnly {
		return nil
	}
	return candidates
}
