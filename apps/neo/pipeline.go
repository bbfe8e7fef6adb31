package main

import (
	"context"
	"fmt"
	"time"

	"gocloud.dev/blob"

	"github.com/perdure-dev/perdure"
)

const (
	storeFromTorino  = 1
	notifyFromTorino = 8
	approvalTimeout  = time.Hour
)

var (
	estimateOptions = []perdure.Option{
		perdure.Retry(perdure.RetryPolicy{Attempts: 5, First: 5 * time.Second}),
		perdure.Timeout(30 * time.Second),
	}
	// Delivery runs after the event is counted, so it gets more attempts: a failure leaves the event partly processed.
	deliveryOptions = []perdure.Option{
		perdure.Retry(perdure.RetryPolicy{Attempts: 12, First: 5 * time.Second}),
		perdure.Timeout(time.Minute),
	}
)

// The pipeline's orchestrations, activities and event.
var (
	Process  = perdure.NewOrchestration[Event, Outcome]("ProcessNeoEvent")
	Estimate = perdure.NewOrchestration[Event, Impact]("EstimateImpact")

	EstimateEnergy      = perdure.NewActivity[Event, float64]("EstimateKineticEnergy", estimateOptions...)
	EstimateProbability = perdure.NewActivity[Event, float64]("EstimateImpactProbability", estimateOptions...)
	EstimateTorino      = perdure.NewActivity[Threat, int]("EstimateTorinoImpact", estimateOptions...)
	Store               = perdure.NewActivity[ProcessedEvent, string]("StoreProcessedNeoEvent", deliveryOptions...)
	Notify              = perdure.NewActivity[ProcessedEvent, perdure.None]("SendNotification", deliveryOptions...)

	Approval = perdure.NewEvent[bool]("ApprovalEvent")
)

// Outcome is the output of the Process orchestration.
type Outcome struct {
	Impact
	StoredAs string `json:"stored_as,omitempty"`
	Notified bool   `json:"notified"`
}

func newApp(
	e estimator,
	bucket *blob.Bucket,
	notify func(context.Context, ProcessedEvent) (perdure.None, error),
) *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOrchestration(app, Process, processEvent)
	perdure.HandleOrchestration(app, Estimate, estimateImpact)
	perdure.HandleActivity(app, EstimateEnergy, e.estimateEnergy)
	perdure.HandleActivity(app, EstimateProbability, e.estimateProbability)
	perdure.HandleActivity(app, EstimateTorino, e.estimateTorino)
	perdure.HandleActivity(app, Store, archive{bucket: bucket}.storeEvent)
	perdure.HandleActivity(app, Notify, notify)
	perdure.HandleOp(app, Add, (*Counter).Add)
	perdure.HandleOp(app, Get, (*Counter).Get)
	perdure.HandleOp(app, Reset, (*Counter).Reset)
	return app
}

func processEvent(ctx *perdure.Context, event Event) (out Outcome, err error) {
	defer func() {
		if err != nil {
			ctx.Log().Error("event failed; POST /api/retry/{id} retries it", "error", err)
		}
	}()
	if out.Impact, err = Estimate.Call(ctx, event); err != nil {
		return out, fmt.Errorf("estimating: %w", err)
	}
	if err := Add.Signal(ctx, CounterKey, perdure.None{}); err != nil {
		return out, err
	}
	processed := ProcessedEvent{Event: event, Impact: out.Impact}
	if out.Torino >= storeFromTorino {
		if out.StoredAs, err = Store.Call(ctx, processed); err != nil {
			return out, fmt.Errorf("storing: %w", err)
		}
	}
	if out.Torino >= notifyFromTorino && waitForApproval(ctx) {
		if _, err := Notify.Call(ctx, processed); err != nil {
			return out, fmt.Errorf("notifying: %w", err)
		}
		out.Notified = true
	}
	return out, nil
}

func estimateImpact(ctx *perdure.Context, event Event) (Impact, error) {
	estimates, err := perdure.All(EstimateEnergy.Start(ctx, event), EstimateProbability.Start(ctx, event))
	if err != nil {
		return Impact{}, err
	}
	impact := Impact{Megatons: estimates[0], Probability: estimates[1]}
	impact.Torino, err = EstimateTorino.Call(ctx,
		Threat{ID: event.ID, Megatons: impact.Megatons, Probability: impact.Probability})
	return impact, err
}

// waitForApproval returns false after approvalTimeout, or if the event's payload is not a boolean.
func waitForApproval(ctx *perdure.Context) bool {
	ctx.Log().Warn("event is waiting for POST /api/approval/{id}", "until", ctx.Now().Add(approvalTimeout))
	_ = ctx.SetStatus("waiting for approval") // a string always encodes
	defer func() { _ = ctx.SetStatus("") }()

	approval := Approval.Next(ctx)
	if ctx.Any(approval, ctx.After(approvalTimeout)) == 1 {
		return false
	}
	approved, err := approval.Get()
	return approved && err == nil
}
