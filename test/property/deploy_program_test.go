package property

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/perdure-dev/perdure"
)

type stepKind string

const (
	activityStep  stepKind = "activity"
	childStep     stepKind = "child"
	operationStep stepKind = "operation"
	eventStep     stepKind = "event"
	sleepStep     stepKind = "sleep"
	fanOutStep    stepKind = "fan-out" // two calls of one activity
	timeoutStep   stepKind = "timeout" // an event that never comes, against a timer
)

// payloadType names the Go type that a step declares for its input or result.
type payloadType string

const (
	intType    payloadType = "int"
	stringType payloadType = "string"
	narrowType payloadType = "narrow"
	wideType   payloadType = "wide" // narrow with a further field
)

type narrowPayload struct{ Value int }

type widePayload struct {
	Value int
	Note  string
}

// deployStep is one statement of a program. Its result depends only on name and argument.
type deployStep struct {
	kind          stepKind
	name          string
	argument      int
	input, result payloadType
}

// deployProgram is one version of an orchestration.
type deployProgram struct {
	input payloadType
	steps []deployStep
}

func generateDeployStep(random *rand.Rand, name string) deployStep {
	return deployStep{
		kind: chooseOne(random, activityStep, activityStep, childStep, operationStep, eventStep, sleepStep,
			fanOutStep, timeoutStep),
		name:     name,
		argument: 1 + random.IntN(9),
		input:    pickPayloadType(random),
		result:   pickPayloadType(random),
	}
}

func pickPayloadType(random *rand.Rand) payloadType {
	return chooseOne(random, intType, stringType, narrowType, wideType)
}

func generateDeployProgram(random *rand.Rand) deployProgram {
	program := deployProgram{input: pickPayloadType(random)}
	for index := range 2 + random.IntN(5) {
		program.steps = append(program.steps, generateDeployStep(random, fmt.Sprint("step", index)))
	}
	return program
}

var editNames = []string{
	"insert", "remove", "return early", "swap", "rename", "argument", "input type", "result type", "run input type",
}

// applyEdit returns a changed copy of the program.
func (p deployProgram) applyEdit(random *rand.Rand, edit string) deployProgram {
	p.steps = slices.Clone(p.steps)
	index := random.IntN(len(p.steps))
	switch step := &p.steps[index]; edit {
	case "insert":
		p.steps = slices.Insert(p.steps, index, generateDeployStep(random, "inserted"))
	case "remove":
		p.steps = slices.Delete(p.steps, index, index+1)
	case "return early":
		p.steps = p.steps[:index]
	case "swap":
		other := &p.steps[(index+1)%len(p.steps)]
		*step, *other = *other, *step
	case "rename":
		step.name = "renamed"
	case "argument":
		step.argument += 10
	case "input type":
		step.input = pickPayloadType(random)
	case "result type":
		step.result = pickPayloadType(random)
	case "run input type":
		p.input = pickPayloadType(random)
	}
	return p
}

// getExpectedResult is what the program returns when no other version takes part.
func (p deployProgram) getExpectedResult(input int) string {
	trace := strconv.Itoa(input)
	for _, step := range p.steps {
		switch step.kind {
		case sleepStep, timeoutStep:
			trace += formatTrace(step, 0, nil)
		case eventStep:
			trace += formatTrace(step, step.compute(0), nil)
		case fanOutStep:
			trace += formatTrace(step, 1000*step.compute(step.argument)+step.compute(step.argument+10), nil)
		default:
			trace += formatTrace(step, step.compute(step.argument), nil)
		}
	}
	return trace
}

func (s deployStep) compute(argument int) int { return 10*argument + len(s.name) }

// formatTrace records err and lets the program continue, like code that treats it as a business failure.
func formatTrace(step deployStep, value int, err error) string {
	return fmt.Sprintf(" %s %s(%d)=%d,%v", step.kind, step.name, step.argument, value, err)
}

// stepRunner carries out a step whose types are known only at run time.
type stepRunner interface {
	// bind adds the step's handlers to app, and returns its part of the orchestration.
	bind(app *perdure.App, step deployStep) func(*perdure.Context) (int, error)
	raise(ctx context.Context, client *perdure.Client, step deployStep, runID string) error
	// handleMain and startMain take the runner's input type for the orchestration's.
	handleMain(app *perdure.App, body func(*perdure.Context, int) string)
	startMain(ctx context.Context, client *perdure.Client, id string, input int) error
}

func newStepRunner(input, result payloadType) stepRunner {
	return map[payloadType]func(payloadType) stepRunner{
		intType:    newRunnerWithInput[int],
		stringType: newRunnerWithInput[string],
		narrowType: newRunnerWithInput[narrowPayload],
		wideType:   newRunnerWithInput[widePayload],
	}[input](result)
}

func newRunnerWithInput[I any](result payloadType) stepRunner {
	return map[payloadType]stepRunner{
		intType:    typedRunner[I, int]{},
		stringType: typedRunner[I, string]{},
		narrowType: typedRunner[I, narrowPayload]{},
		wideType:   typedRunner[I, widePayload]{},
	}[result]
}

func wrapPayload[T any](value int) T {
	for _, wrapped := range []any{
		value, strconv.Itoa(value), narrowPayload{Value: value}, widePayload{Value: value, Note: "note"},
	} {
		if typed, ok := wrapped.(T); ok {
			return typed
		}
	}
	panic("unknown payload type")
}

func unwrapPayload(wrapped any) int {
	switch value := wrapped.(type) {
	case narrowPayload:
		return value.Value
	case widePayload:
		return value.Value
	default:
		number, _ := strconv.Atoi(fmt.Sprint(value))
		return number
	}
}

type typedRunner[I, O any] struct{}

func (typedRunner[I, O]) bind(app *perdure.App, step deployStep) func(*perdure.Context) (int, error) {
	compute := func(input I) (O, error) { return wrapPayload[O](step.compute(unwrapPayload(input))), nil }
	finish := func(result O, err error) (int, error) { return unwrapPayload(result), err }
	input, delay := wrapPayload[I](step.argument), time.Duration(step.argument)*time.Second
	switch step.kind {
	case activityStep, fanOutStep:
		activity := perdure.NewActivity[I, O](step.name)
		perdure.HandleActivity(app, activity, func(_ context.Context, input I) (O, error) {
			time.Sleep(time.Second)
			return compute(input)
		})
		return func(ctx *perdure.Context) (int, error) {
			if step.kind == activityStep {
				return finish(activity.Call(ctx, input))
			}
			results, err := perdure.All(activity.Start(ctx, input),
				activity.Start(ctx, wrapPayload[I](step.argument+10)))
			return 1000*unwrapPayload(results[0]) + unwrapPayload(results[1]), err
		}
	case childStep:
		child := perdure.NewOrchestration[I, O](step.name)
		perdure.HandleOrchestration(app, child, func(ctx *perdure.Context, input I) (O, error) {
			ctx.Sleep(2 * time.Second)
			return compute(input)
		})
		return func(ctx *perdure.Context) (int, error) { return finish(child.Call(ctx, input)) }
	case operationStep:
		op := perdure.NewOp[I, O](perdure.NewEntity[int]("calculator"), step.name)
		perdure.HandleOp(app, op, func(_ *int, _ *perdure.EntityContext, input I) (O, error) { return compute(input) })
		return func(ctx *perdure.Context) (int, error) {
			return finish(op.Call(ctx, op.Entity().Key(ctx.InstanceID()), input))
		}
	case eventStep:
		return func(ctx *perdure.Context) (int, error) { return finish(perdure.NewEvent[O](step.name).Next(ctx).Get()) }
	case timeoutStep:
		return func(ctx *perdure.Context) (int, error) {
			return ctx.Any(ctx.After(delay), perdure.NewEvent[O]("never").Next(ctx)), nil
		}
	default:
		return func(ctx *perdure.Context) (int, error) {
			ctx.Sleep(delay)
			return 0, nil
		}
	}
}

func (typedRunner[I, O]) raise(ctx context.Context, client *perdure.Client, step deployStep, runID string) error {
	return perdure.Raise(ctx, client, perdure.NewEvent[O](step.name), runID, wrapPayload[O](step.compute(0)))
}

func (typedRunner[I, O]) handleMain(app *perdure.App, body func(*perdure.Context, int) string) {
	perdure.HandleOrchestration(app, perdure.NewOrchestration[I, string]("main"),
		func(ctx *perdure.Context, input I) (string, error) {
			return body(ctx, unwrapPayload(input)), nil
		})
}

func (typedRunner[I, O]) startMain(ctx context.Context, client *perdure.Client, id string, input int) error {
	_, err := perdure.Start(ctx, client, perdure.NewOrchestration[I, string]("main"), wrapPayload[I](input),
		perdure.ID(id))
	return err
}

func (p deployProgram) buildApp() *perdure.App {
	app := perdure.NewApp()
	var statements []func(*perdure.Context) (int, error)
	for _, step := range p.steps {
		statements = append(statements, newStepRunner(step.input, step.result).bind(app, step))
	}
	newStepRunner(p.input, intType).handleMain(app, func(ctx *perdure.Context, input int) string {
		trace := strconv.Itoa(input)
		for index, statement := range statements {
			value, err := statement(ctx)
			trace += formatTrace(p.steps[index], value, err)
		}
		return trace
	})
	return app
}
