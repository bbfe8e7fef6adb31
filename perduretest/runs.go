package perduretest

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/perdure-dev/perdure"
)

// waitTimeout is the simulated time after which a run or a call is reported as blocked.
const waitTimeout = 10 * 365 * 24 * time.Hour

// Execute starts a run and waits for its result.
func Execute[I, O any](env *Env, o perdure.Orchestration[I, O], input I, options ...perdure.StartOption) (O, error) {
	env.Helper()
	return Wait(env, Start(env, o, input, options...))
}

// Start starts a run, and returns once it has finished or is waiting. It does not advance the simulated time.
func Start[I, O any](env *Env, o perdure.Orchestration[I, O], input I, options ...perdure.StartOption) perdure.Run[O] {
	env.Helper()
	run, err := perdure.Start(env.ctx, env.Client, o, input, options...)
	env.failOnError(err)
	env.Settle()
	return run
}

// Wait advances the simulated time until the run finishes, and returns its result or its error. After ten
// simulated years the test fails, with a list of what the run waits for.
func Wait[O any](env *Env, run perdure.Run[O]) (O, error) {
	env.Helper()
	ctx, cancel := context.WithTimeout(env.ctx, waitTimeout)
	defer cancel()
	result, err := run.Wait(ctx)
	if env.ctx.Err() != nil {
		env.FailNow()
	}
	if ctx.Err() != nil {
		env.Fatalf("perduretest: the run %q never ends. It waits for:%s", run.ID(), env.describeWaits(run.ID(), "\n  "))
	}
	env.Settle()
	return result, err
}

func (env *Env) describeWaits(id, indent string) string {
	waits, _, err := env.Client.Waits(env.ctx, id)
	env.failOnError(err)
	var text strings.Builder
	for _, wait := range waits {
		text.WriteString(indent + wait.String())
		if wait.Kind == perdure.WaitChild {
			text.WriteString(env.describeWaits(wait.Name, indent+"  "))
		}
	}
	return text.String()
}

// Raise sends an event to a run, and returns once the run has finished or is waiting again.
func Raise[T any](env *Env, e perdure.Event[T], instanceID string, value T) {
	env.Helper()
	env.failOnError(perdure.Raise(env.ctx, env.Client, e, instanceID, value))
	env.Settle()
}

// Replay fails the test unless app's code still takes the steps of a saved
// history: a file with the JSON of what [perdure.Client.History] returned.
func Replay(t testing.TB, app *perdure.App, path string) {
	t.Helper()
	var history perdure.History
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err == nil {
		err = json.Unmarshal(data, &history)
	}
	if err == nil {
		err = app.Replay(history)
	}
	if err != nil {
		t.Errorf("perduretest: replaying %s: %v", path, err)
	}
}
