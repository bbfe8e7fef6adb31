// Package trigger turns queue messages, HTTP requests and cron ticks into typed, durable starts and signals.
//
// A [Handler] says what a message becomes: make one with [Start], [Signal] or [JSON]. Feed it from a
// [Queue] with [Consume], or from requests with [HTTP]. The queues are in the subpackages azurequeue and
// pubsubqueue, so that a program links only the clients that it uses.
//
// Every trigger has a name. To disable the one named "new-orders", set either
// PERDURE_TRIGGER_NEW_ORDERS_DISABLED or, as on Azure, AzureWebJobs.new-orders.Disabled to true.
package trigger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/perdure-dev/perdure"
)

// Message is what a queue or a request delivered.
type Message struct {
	// ID is the same for each delivery of one message. It is empty if the broker and the sender gave none.
	ID   string
	Body []byte
}

// Handler makes a message durable, and returns the id of the run or entity that it went to.
// It must be safe to repeat. An error that is [perdure.ErrInvalid] rejects the message for good: see [Reject].
type Handler func(context.Context, Message) (id string, err error)

// Reject marks a message as permanently invalid. A queue moves it to its dead letters and HTTP responds with 400,
// both with reason.
func Reject(reason error) error { return rejection{error: reason} }

type rejection struct{ error }

func (r rejection) Unwrap() []error { return []error{r.error, perdure.ErrInvalid} }

var errNoID = Reject(errors.New("the message has no id, so a redelivery cannot be deduplicated"))

// Start starts a run for each message, with the input that [JSON] decodes. The run's id is what id returns
// or, if id is nil, the orchestration's name, a colon and the message's id. A message whose run exists,
// live or finished, succeeds and starts nothing, until that run is purged. If that run is another
// orchestration's, the message is rejected.
func Start[I, O any](client *perdure.Client, o perdure.Orchestration[I, O], id func(I) string) Handler {
	return JSON(func(ctx context.Context, m Message, input I) (string, error) {
		runID := o.Name() + ":" + m.ID
		if id != nil {
			if runID = id(input); runID == "" {
				return "", Reject(errors.New("the message gives an empty id for its run"))
			}
		} else if m.ID == "" {
			return "", errNoID
		}
		// The existing run deduplicates a redelivery. An idempotency key would expire after a day, and would
		// outlast a purge.
		_, err := perdure.Start(ctx, client, o, input, perdure.ID(runID))
		if errors.Is(err, perdure.ErrExists) {
			err = checkDuplicate(ctx, client, runID, o.Name())
		}
		if err != nil {
			return "", err
		}
		return runID, nil
	})
}

// checkDuplicate returns an error if runID belongs to another orchestration, because the message would be lost.
func checkDuplicate(ctx context.Context, client *perdure.Client, runID, name string) error {
	run, found, err := client.Instance(ctx, runID)
	if err == nil && found && !strings.EqualFold(run.Name, name) {
		return Reject(fmt.Errorf("the id %q is taken by a run of %q", runID, run.Name))
	}
	return err
}

// Signal sends an operation for each message, with the input that [JSON] decodes, to the entity whose key
// is what key returns. The message's id is the [perdure.IdempotencyKey], so a redelivery is dropped within
// the server's dedup window. If it must be dropped for longer, use [Start] with a run that signals.
func Signal[S, I, O any](client *perdure.Client, op perdure.Op[S, I, O], key func(I) string) Handler {
	return JSON(func(ctx context.Context, m Message, input I) (string, error) {
		if m.ID == "" {
			return "", errNoID
		}
		entity := op.Entity().Key(key(input))
		return entity.ID(), perdure.Signal(ctx, client, op, entity, input, perdure.IdempotencyKey(m.ID))
	})
}
