package property

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// Workers of an old and a new version connect and disconnect while runs are in flight and signals arrive. Finally
// both are connected. Every run must then have stalled or ended as one version alone would have ended it, and the
// entity must have every field and every signal.
func TestDeployStallsRunsOrEndsThemAsOneVersionWould(t *testing.T) {
	required := []string{"ended as the old version", "ended as the new version", "recovered from a stall"}
	for _, edit := range editNames {
		required = append(required, "stalled by "+edit)
	}
	runSeeds(t, required, checkDeploy)
}

type deployment struct {
	t        *testing.T
	random   *rand.Rand
	client   *perdure.Client
	versions [2]deployProgram
	apps     [2]*perdure.App
	workers  [2]*perdure.Worker
	// pendingEvents holds the event steps of either version that each run has not been sent yet, by the run's input.
	pendingEvents [][]deployStep
}

func checkDeploy(t *testing.T, random *rand.Rand, reached coverage) {
	old, edit := generateDeployProgram(random), chooseOne(random, editNames...)
	d := &deployment{
		t:        t,
		random:   random,
		client:   startEngine(t),
		versions: [2]deployProgram{old, old.applyEdit(random, edit)},
	}
	logOnFailure(t, "edit: %s\nold: %+v\nnew: %+v", edit, d.versions[0], d.versions[1])
	d.apps = [2]*perdure.App{d.versions[0].buildApp(), d.versions[1].buildApp()}
	perdure.HandleOp(d.apps[0], addToOldCart, (*oldCart).add)
	perdure.HandleOp(d.apps[1], addToNewCart, (*newCart).add)
	perdure.HandleOp(d.apps[1], discountCart, (*newCart).discount)

	var cart cartModel
	everStalled := map[int]bool{}
	for round := range 24 {
		if round%4 == 0 {
			d.setWorkers(chooseOne(random, [2]bool{true, false}, [2]bool{false, true}, [2]bool{true, true}))
		}
		if round%2 == 0 {
			d.startRun()
		}
		d.raiseEvents(0.2)
		cart.sendSignal(t, random, d.client)
		testbed.AdvanceTime(time.Duration(random.IntN(3000)) * time.Millisecond)
		for input := range d.pendingEvents {
			everStalled[input] = everStalled[input] || getInstance(t, d.client, getRunID(input)).Stalled != ""
		}
	}
	d.setWorkers([2]bool{true, true})
	d.raiseEvents(1)
	testbed.AdvanceTime(10 * time.Minute)

	cart.assertState(t, d.client)
	for input := range d.pendingEvents {
		outcome := d.assertOutcome(input)
		reached[outcome]++
		if everStalled[input] {
			reached["stalled by "+edit]++
			if outcome != "stalled" {
				reached["recovered from a stall"]++
			}
		}
	}
}

func getRunID(input int) string { return fmt.Sprint("run", input) }

// setWorkers restarts the workers that are to run, so that their runs are replayed.
func (d *deployment) setWorkers(running [2]bool) {
	for _, version := range d.random.Perm(2) {
		if d.workers[version] != nil {
			d.workers[version].Stop()
			d.workers[version] = nil
		}
		if running[version] {
			d.workers[version] = startWorker(d.t, d.random, d.client, d.apps[version])
		}
	}
}

// startRun sends the input, and later the events, with the types of one version.
func (d *deployment) startRun() {
	sender := d.random.IntN(2)
	input := len(d.pendingEvents)
	testbed.Must(d.t,
		newStepRunner(d.versions[sender].input, intType).startMain(d.t.Context(), d.client, getRunID(input), input))
	var events []deployStep
	names := map[string]bool{}
	for _, version := range []int{sender, 1 - sender} {
		for _, step := range d.versions[version].steps {
			if step.kind == eventStep && !names[step.name] {
				events, names[step.name] = append(events, step), true
			}
		}
	}
	d.pendingEvents = append(d.pendingEvents, events)
}

func (d *deployment) raiseEvents(probability float64) {
	for input, events := range d.pendingEvents {
		for len(events) > 0 && d.random.Float64() < probability {
			err := newStepRunner(intType, events[0].result).raise(d.t.Context(), d.client, events[0], getRunID(input))
			if !errors.Is(err, perdure.ErrWrongStatus) { // one version does not wait for it
				testbed.Must(d.t, err)
			}
			events = events[1:]
		}
		d.pendingEvents[input] = events
	}
}

func (d *deployment) assertOutcome(input int) string {
	run := getInstance(d.t, d.client, getRunID(input))
	var result string
	_ = json.Unmarshal(run.Output, &result) // a missing output equals no expected result
	switch expected := [2]string{d.versions[0].getExpectedResult(input), d.versions[1].getExpectedResult(input)}; {
	case run.Stalled != "" && run.Ended.IsZero():
		return "stalled"
	case expected == [2]string{result, result}:
		return "ended as both versions"
	case result == expected[0]:
		return "ended as the old version"
	case result == expected[1]:
		return "ended as the new version"
	default:
		waits, _, _ := d.client.Waits(d.t.Context(), run.ID)
		d.t.Errorf("%s is %s with the result %q, the failure %v and the waits %v; expected a stall or one of %q",
			run.ID, run.Status, result, run.Failure, waits, expected)
		return "wrong"
	}
}
