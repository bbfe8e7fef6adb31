package trigger

import (
	"context"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure"
)

// Tick is the input of a run that a [Cron] starts.
type Tick struct {
	// Time is when the tick was due, in UTC.
	Time time.Time `json:"time"`
	// Missed counts the ticks directly before this one that were due while the engine or all workers were
	// unavailable.
	Missed int `json:"missed,omitempty"`
}

// Cron starts one run for each tick of a schedule, regardless of the number of replicas and across restarts.
//
// After an outage it starts one run, for the latest due tick. A tick is skipped if the previous run has not
// finished. The id of a run is the cron's name, a colon and the tick's time in RFC 3339.
type Cron struct {
	schedule Schedule
	config   config
	key      perdure.Key[cronState]
	set      perdure.Op[cronState, Schedule, perdure.None]
	tick     perdure.Op[cronState, int, perdure.None]
	// guard runs each job as its child. Its id is constant, so the engine drops an overlapping start.
	guard perdure.Orchestration[Tick, perdure.None]
}

// cronState lives in an entity, which sends itself a signal for each next tick.
type cronState struct {
	Schedule Schedule  `json:"schedule"` // zero when stopped
	Next     time.Time `json:"next,omitzero"`
	// Generation identifies the valid tick signal. A signal that an earlier schedule sent cannot be canceled.
	Generation int `json:"alarm"`
}

// NewCron validates schedule and registers the cron's handlers on app, so call it before [perdure.StartWorker]. No
// tick fires until [Cron.Start]. Any worker may handle job.
func NewCron[O any](app *perdure.App, name string, schedule Schedule, job perdure.Orchestration[Tick, O], options ...Option) (*Cron, error) {
	if _, err := schedule.parse(); err != nil {
		return nil, fmt.Errorf("cron %s: %w", name, err)
	}
	entity := perdure.NewEntity[cronState]("cron." + name)
	c := &Cron{
		schedule: schedule,
		config:   newConfig(name, options),
		key:      entity.Key("schedule"),
		set:      perdure.NewOp[Schedule, perdure.None](entity, "set"),
		tick:     perdure.NewOp[int, perdure.None](entity, "tick"),
		guard:    perdure.NewOrchestration[Tick, perdure.None](entity.Name()),
	}
	perdure.HandleOp(app, c.set, c.handleSet)
	perdure.HandleOp(app, c.tick, c.handleTick)
	perdure.HandleOrchestration(app, c.guard, func(ctx *perdure.Context, tick Tick) (perdure.None, error) {
		_, err := job.Call(ctx, tick, perdure.ID(name+":"+tick.Time.Format(time.RFC3339)))
		return perdure.None{}, err
	})
	return c, nil
}

// Start stores the schedule. Call it whenever the program starts: it has no effect unless the schedule has
// changed. If a setting disables the trigger, Start is equivalent to [Cron.Stop].
func (c *Cron) Start(ctx context.Context, client *perdure.Client) error {
	if disabled, err := c.config.isDisabled(); err != nil {
		return err
	} else if disabled {
		return c.Stop(ctx, client)
	}
	return perdure.Signal(ctx, client, c.set, c.key, c.schedule)
}

// Stop disables the ticks on all replicas until the next Start. A run that has started continues. Do not call it
// when a program only shuts down.
func (c *Cron) Stop(ctx context.Context, client *perdure.Client) error {
	return perdure.Signal(ctx, client, c.set, c.key, Schedule{})
}

func (c *Cron) handleSet(s *cronState, ctx *perdure.EntityContext, schedule Schedule) (none perdure.None, err error) {
	if schedule == (Schedule{}) {
		*s = cronState{Generation: s.Generation + 1}
		return none, nil
	}
	if schedule == s.Schedule && s.Next.After(time.Now()) {
		return none, nil
	}
	if schedule != s.Schedule {
		parsed, err := c.parseSchedule(schedule)
		if err != nil {
			return none, err
		}
		s.Schedule, s.Next = schedule, parsed.findNextTick(time.Now())
	}
	// An overdue tick is also rescheduled, which repairs the signal chain after a failed operation.
	return none, c.scheduleNextTick(s, ctx)
}

func (c *Cron) handleTick(s *cronState, ctx *perdure.EntityContext, generation int) (none perdure.None, err error) {
	if generation != s.Generation {
		return none, nil
	}
	parsed, err := c.parseSchedule(s.Schedule)
	if err != nil {
		return none, err
	}
	tick, now := Tick{Time: s.Next}, time.Now()
	for s.Next = parsed.findNextTick(tick.Time); !s.Next.After(now); s.Next = parsed.findNextTick(tick.Time) {
		tick = Tick{Time: s.Next, Missed: tick.Missed + 1}
	}
	if _, err := c.guard.Launch(ctx, tick, perdure.ID(c.guard.Name()), perdure.Replace()); err != nil {
		return none, err
	}
	return none, c.scheduleNextTick(s, ctx)
}

func (c *Cron) scheduleNextTick(s *cronState, ctx *perdure.EntityContext) error {
	s.Generation++
	return c.tick.Signal(ctx, c.key, s.Generation, perdure.At(s.Next))
}

// parseSchedule logs its error, because a signal has no caller.
func (c *Cron) parseSchedule(schedule Schedule) (parsedSchedule, error) {
	parsed, err := schedule.parse()
	if err != nil {
		c.config.log.Error("invalid cron schedule; no tick fires until the next Start", "error", err)
	}
	return parsed, err
}
