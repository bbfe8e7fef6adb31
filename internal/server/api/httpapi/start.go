package httpapi

import (
	"cmp"
	"strings"

	"github.com/perdure-dev/perdure/internal/model"
)

type startQuery struct {
	ID      string      `query:"id"`
	Wait    waitTimeout `query:"wait"`
	Version string      `query:"version"`
	At      timestamp   `query:"at"`
	Delay   duration    `query:"delay"`
	Tags    []string    `query:"tag"`
	Replace reusePolicy `query:"replace"`
}

func (r *request) startRun(q *startQuery) error {
	input, inputErr := r.parsePayload()
	scheduledTime, scheduleErr := resolveScheduledTime(q.At, q.Delay)
	tags, tagsErr := parseTags(q.Tags)
	if err := cmp.Or(inputErr, scheduleErr, tagsErr); err != nil {
		return err
	}
	name := r.http.PathValue("name")
	reply, err := r.executeScopedCall(name, model.NewStartCall(model.Start{
		ID:            q.ID,
		Name:          name,
		Version:       q.Version,
		Input:         input,
		Tags:          tags,
		ScheduledTime: scheduledTime,
		Reuse:         model.ReusePolicy(q.Replace),
		Trace:         r.parseTraceContext(),
	}))
	if err != nil {
		return err
	}
	id := reply.GetStarted().InstanceId
	if q.Wait.value == 0 {
		return r.sendAccepted(id)
	}
	run, err := r.waitForCompletion(newOutputRequest(id), q.Wait.value)
	if err != nil {
		// The start is durable, and an error response would make the client start a second run.
		return r.sendAccepted(id)
	}
	return r.sendResult(run)
}

func parseTags(pairs []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		if _, isDuplicate := tags[name]; !hasValue || name == "" || isDuplicate {
			return nil, newBadRequest("the tag %.60q must be name=value, with a unique name", pair)
		}
		tags[name] = value
	}
	return tags, nil
}
