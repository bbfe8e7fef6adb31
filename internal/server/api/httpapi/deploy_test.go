package httpapi_test

import (
	"context"
	"errors"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// The declarations of a second app, which tests deploy after they have stored state or queued work.

type jobState struct{ Tries int }

var (
	jobs       = perdure.NewEntity[jobState]("job")
	attemptJob = perdure.NewOp[perdure.None, int](jobs, "attempt")
	failJob    = perdure.NewOp[perdure.None, perdure.None](jobs, "fail", perdure.Retry(perdure.RetryPolicy{First: time.Hour}))
	// printNumber takes an int, whereas the orchestration printText sends a string.
	printNumber = perdure.NewActivity[int, int]("printValue")
	printText   = perdure.NewOrchestration[string, int]("printText")
	rejectInput = perdure.NewOrchestration[int, int]("rejectInput")
	retryChild  = perdure.NewOrchestration[perdure.None, string]("retryChild")
	flakyChild  = perdure.NewOrchestration[perdure.None, string]("flakyChild",
		perdure.Retry(perdure.RetryPolicy{First: time.Hour}))
)

func (api *apiClient) deployJobs() {
	app := perdure.NewApp()
	perdure.HandleOp(app, attemptJob, func(job *jobState) int {
		job.Tries++
		return job.Tries
	})
	perdure.HandleOp(app, failJob, func(*jobState) error { return errors.New("disk full") })
	perdure.HandleActivity(app, printNumber, func(_ context.Context, number int) (int, error) { return number, nil })
	perdure.HandleOrchestration(app, printText, perdure.NewActivity[string, int]("printValue").Call)
	perdure.HandleOrchestration(app, rejectInput, func(*perdure.Context, int) (int, error) { return 0, errors.New("rejected") })
	perdure.HandleOrchestration(app, retryChild, func(ctx *perdure.Context, none perdure.None) (string, error) {
		return flakyChild.Call(ctx, none, perdure.ID("child"))
	})
	perdure.HandleOrchestration(app, flakyChild, func(ctx *perdure.Context, _ perdure.None) (string, error) {
		text, err := answer.Next(ctx).Get()
		if text == "fail" {
			return "", errors.New("failed on request")
		}
		return text, err
	})
	testbed.StartWorker(api.t, api.sdk, app)
	synctest.Wait()
}
