package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

var (
	detectionTime = time.Date(2030, 4, 23, 18, 25, 43, 0, time.UTC)
	harmlessEvent = Event{
		ID:       "00000000-0000-4000-8000-00000000000a",
		Date:     detectionTime,
		Distance: 5,
		Velocity: 5,
		Diameter: 0.01,
	}
	notableEvent = Event{
		ID:       "00000000-0000-4000-8000-00000000000b",
		Date:     detectionTime,
		Distance: 3.5,
		Velocity: 10,
		Diameter: 0.52,
	}
	dangerousEvent = Event{
		ID:       "00000000-0000-4000-8000-00000000000c",
		Date:     detectionTime,
		Distance: 1,
		Velocity: 25,
		Diameter: 15,
	}
)

type pipelineFixture struct {
	*perduretest.Env
	bucket   *blob.Bucket
	notified atomic.Int32
}

func runPipelineTest(t *testing.T, test func(*pipelineFixture)) {
	p := &pipelineFixture{bucket: memblob.OpenBucket(nil)}
	defer p.bucket.Close()
	app := newApp(localEstimator{}, p.bucket, func(context.Context, ProcessedEvent) (perdure.None, error) {
		p.notified.Add(1)
		return perdure.None{}, nil
	})
	perduretest.Run(t, app, func(env *perduretest.Env) {
		p.Env = env
		test(p)
	})
}

func (p *pipelineFixture) assertCount(expected int64) {
	p.Helper()
	if actual, err := perduretest.Call(p.Env, Get, CounterKey, perdure.None{}); actual != expected || err != nil {
		p.Errorf("the count is %d (%v), expected %d", actual, err, expected)
	}
}

func TestHarmlessEventIsOnlyCounted(t *testing.T) {
	runPipelineTest(t, func(p *pipelineFixture) {
		stationaryEvent := harmlessEvent
		stationaryEvent.Velocity = 0 // the estimate must handle log10(0)
		for _, event := range []Event{harmlessEvent, stationaryEvent} {
			out, err := perduretest.Execute(p.Env, Process, event)
			if err != nil || out.Torino != 0 || out.StoredAs != "" || out.Notified {
				p.Errorf("got %+v, %v", out, err)
			}
		}
		p.assertCount(2)
	})
}

func TestNotableEventIsStoredByDateAndLevel(t *testing.T) {
	runPipelineTest(t, func(p *pipelineFixture) {
		out, err := perduretest.Execute(p.Env, Process, notableEvent)
		if err != nil || math.Abs(out.Megatons-1643.35) > 0.01 || math.Abs(out.Probability-0.3685) > 0.0001 ||
			out.Notified {
			p.Errorf("got %+v, %v", out, err)
		}
		stored, err := p.bucket.ReadAll(p.Context(), "neo/processed/20300423/1/"+notableEvent.ID+".json")
		if err != nil || !strings.Contains(string(stored), `"diameter": 0.52`) ||
			!strings.Contains(string(stored), `"torino_impact": 1`) {
			p.Errorf("stored %s, %v", stored, err)
		}
		p.assertCount(1)
	})
}

func TestNotificationRequiresApprovalBeforeTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		after              time.Duration
		approved, expected bool
	}{
		"approved at the last second": {time.Hour - time.Second, true, true},
		"rejected":                    {time.Minute, false, false},
		"approved too late":           {time.Hour + time.Second, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			runPipelineTest(t, func(p *pipelineFixture) {
				run := perduretest.Start(p.Env, Process, dangerousEvent)
				p.assertCount(1) // counted before the approval
				p.Advance(c.after)
				var expectedErr error
				if c.after > time.Hour {
					expectedErr = perdure.ErrWrongStatus
				}
				err := perdure.Raise(p.Context(), p.Client, Approval, run.ID(), c.approved)
				if !errors.Is(err, expectedErr) {
					p.Errorf("Raise returned %v, expected %v", err, expectedErr)
				}

				out, err := perduretest.Wait(p.Env, run)
				if err != nil || out.Torino != 8 || out.StoredAs == "" || out.Notified != c.expected ||
					(p.notified.Load() == 1) != c.expected {
					p.Errorf("got %+v, %v, and %d notifications", out, err, p.notified.Load())
				}
			})
		})
	}
}

func TestEstimateRetriesWithExponentialBackoff(t *testing.T) {
	runPipelineTest(t, func(p *pipelineFixture) {
		startTime := time.Now()
		var seconds []int
		perduretest.StubActivity(p.Env, EstimateEnergy, func(context.Context, Event) (float64, error) {
			seconds = append(seconds, int(time.Since(startTime).Round(time.Second).Seconds()))
			return 0, errors.New("busy")
		})
		_, err := perduretest.Execute(p.Env, Process, notableEvent)
		if err == nil || !slices.Equal(seconds, []int{0, 5, 15, 35, 75}) {
			p.Errorf("got %v, with attempts at %v", err, seconds)
		}
		p.assertCount(0)
	})
}

func TestRewindDoesNotRecountEvent(t *testing.T) {
	runPipelineTest(t, func(p *pipelineFixture) {
		perduretest.StubActivity(p.Env, Store,
			func(context.Context, ProcessedEvent) (string, error) { return "", errors.New("disk full") })
		run := perduretest.Start(p.Env, Process, notableEvent)
		if _, err := perduretest.Wait(p.Env, run); err == nil {
			p.Fatal("the run did not fail")
		}
		perduretest.StubActivity(p.Env, Store, archive{bucket: p.bucket}.storeEvent)
		testbed.Must(p, p.Client.Rewind(p.Context(), run.ID(), ""))

		if out, err := perduretest.Wait(p.Env, run); err != nil || out.StoredAs == "" {
			p.Errorf("got %+v, %v", out, err)
		}
		p.assertCount(1)
	})
}

func TestResetZeroesCounter(t *testing.T) {
	runPipelineTest(t, func(p *pipelineFixture) {
		perduretest.Seed(p.Env, CounterKey, Counter{CurrentCount: 41})
		_, err := perduretest.Call(p.Env, Reset, CounterKey, perdure.None{})
		testbed.Must(p, err)
		p.assertCount(0)
	})
}
