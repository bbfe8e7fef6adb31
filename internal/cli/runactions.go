package cli

import (
	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type suspendCommand struct{ selectionWithReason }

func (suspendCommand) Help() string {
	return formatExamples(
		"instances suspend order-17 --reason 'checking the address'",
		"instances suspend --name transfer",
	)
}

func (c *suspendCommand) Run(s *session) error {
	return c.applyAction(s, runAction{
		verb:      "Suspend",
		pastTense: "Suspended",
		rule:      model.SuspendRule,
		apply:     newApplyFunc(func(id string) protocol.Call { return model.NewSuspendCall(id, c.Reason) }),
	})
}

type resumeCommand struct{ selectionWithReason }

func (resumeCommand) Help() string {
	return formatExamples("instances resume order-17", "instances resume --all")
}

func (c *resumeCommand) Run(s *session) error {
	return c.applyAction(s, runAction{
		verb:      "Resume",
		pastTense: "Resumed",
		rule:      model.ResumeRule,
		apply:     newApplyFunc(func(id string) protocol.Call { return model.NewResumeCall(id, c.Reason) }),
	})
}

type terminateCommand struct {
	selectionWithReason
	recursiveFlag
}

func (terminateCommand) Help() string {
	return "With --recursive it also terminates the live descendants of finished runs, and filters match finished runs too.\n\n" +
		formatExamples(
			"instances terminate order-17 --recursive --reason duplicate",
			"instances terminate --name report --before 7d",
		)
}

func (c *terminateCommand) Run(s *session) error {
	c.promptSuffix = c.getPromptSuffix()
	return c.applyAction(s, runAction{
		verb:               "Terminate",
		pastTense:          "Terminated",
		rule:               model.TerminateRule,
		reachesDescendants: c.Recursive,
		apply: newApplyFunc(func(id string) protocol.Call {
			return model.NewTerminateCall(id, c.Reason, c.Recursive)
		}),
	})
}

type rewindCommand struct{ selectionWithReason }

func (rewindCommand) Help() string {
	return "It exits with 4, and gives the reason, for a run that could only fail again. --dry-run checks only the status.\n\n" +
		formatExamples(
			"instances rewind order-17",
			"instances rewind --name transfer --since 2h",
		)
}

func (c *rewindCommand) Run(s *session) error {
	return c.applyAction(s, runAction{verb: "Rewind", pastTense: "Rewound", rule: model.RewindRule, apply: c.rewindRun})
}

func (c *rewindCommand) rewindRun(client *client, id string) (newID string, err error) {
	_, err = client.sendOnce(model.NewRewindCall(id, c.Reason))
	if protocol.GetCode(err) != protocol.CodeFailedPrecondition || len(c.IDs) > 0 {
		return "", err
	}
	// The run had failed when the filters matched it. If it is a child that no longer has that status, the
	// rewind of its parent has already rewound it.
	run, getErr := client.getRun(id)
	if getErr == nil && run.ParentID != "" && !model.RewindRule.IsChanged(run.statusCode) {
		return "", nil
	}
	return "", err
}

type restartCommand struct {
	runSelection
	NewID bool `name:"new-id" help:"Start a new run and keep the old. Otherwise the old one's history is deleted."`
}

func (restartCommand) Help() string {
	return formatExamples("instances restart order-17", "instances restart order-17 --new-id")
}

func (c *restartCommand) Run(s *session) error {
	if !c.NewID {
		c.promptSuffix = " and delete their histories"
	}
	return c.applyAction(s, runAction{
		verb:      "Restart",
		pastTense: "Restarted",
		rule:      model.RestartRule,
		apply: func(client *client, id string) (string, error) {
			reply, err := client.sendOnce(model.NewRestartCall(id, c.NewID))
			if !c.NewID {
				return "", err
			}
			return reply.GetRestarted().GetInstanceId(), err
		},
	})
}

type purgeCommand struct {
	runSelection
	recursiveFlag
}

func (purgeCommand) Help() string {
	return formatExamples(
		"instances purge order-17",
		"instances purge --status completed --before 30d --dry-run",
		"instances purge --all --yes",
	)
}

func (c *purgeCommand) Run(s *session) error {
	c.promptSuffix = c.getPromptSuffix()
	return c.applyAction(s, runAction{
		verb:      "Delete",
		pastTense: "Deleted",
		rule:      model.PurgeRule,
		apply: func(client *client, id string) (string, error) {
			call, err := model.NewPurgeCall(id, c.Recursive)
			if err == nil {
				_, err = client.sendOnce(call)
			}
			return "", err
		},
	})
}
