package workload

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/perdure-dev/perdure"
)

const (
	absent = "absent"

	pollInterval = 10 * time.Millisecond
	waitTimeout  = time.Minute
)

var generatedID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Describe returns the state of a run or an entity (@name@key) as one line,
// without generated ids, absolute times or anything that depends on connected workers.
func (c *Client) Describe(id string) string {
	c.t.Helper()
	if address, isEntity := strings.CutPrefix(id, "@"); isEntity {
		name, key, _ := strings.Cut(address, "@")
		return c.describeEntity(perdure.NewEntity[account](name), key)
	}
	return c.describeRun(id)
}

// WaitForDescription polls until Describe(id) returns expected.
func (c *Client) WaitForDescription(id, expected string) {
	c.t.Helper()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for deadline := time.Now().Add(waitTimeout); ; <-ticker.C {
		actual := c.Describe(id)
		if actual == expected {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("timeout waiting for %s:\n  actual: %s\nexpected: %s", id, actual, expected)
		}
	}
}

// describeEntity lists the entity, because Inspect does not find one that has a backlog or a lock but no state.
func (c *Client) describeEntity(entity perdure.Entity[account], key string) string {
	for info, err := range perdure.List(c.ctx, c.sdk, entity, perdure.EntityFilter{KeyPrefix: key, Stateless: true}) {
		c.requireNoError(err)
		if info.Key.Key() == key {
			return formatEntity(info)
		}
	}
	return absent
}

func formatEntity(info perdure.EntityInfo[account]) string {
	description := fmt.Sprint(info.State.Balance, " ", info.State.Entries)
	if info.Backlog > 0 {
		description += fmt.Sprint(" backlog=", info.Backlog)
	}
	if info.LockedBy != "" {
		description += " locked-by=" + info.LockedBy
	}
	return description
}

func (c *Client) describeRun(id string) string {
	run, found, err := c.sdk.Instance(c.ctx, id)
	c.requireNoError(err)
	switch {
	case !found:
		return absent
	case run.Status == perdure.Completed:
		return "completed: " + strings.Trim(string(run.Output), `"`)
	case run.Status == perdure.Failed:
		return "failed: " + run.Failure.Type
	}
	waits, _, err := c.sdk.Waits(c.ctx, id)
	c.requireNoError(err)
	descriptions := make([]string, len(waits))
	for index, wait := range waits {
		descriptions[index] = c.describeWait(run, wait)
	}
	return string(run.Status) + ": " + strings.Join(descriptions, ", ")
}

func (c *Client) describeWait(run perdure.Instance, wait perdure.Wait) string {
	fields := []string{string(wait.Kind)}
	switch {
	case wait.Kind == perdure.WaitTimer, wait.Kind == perdure.WaitStart:
		fields = append(fields, fmt.Sprintf("+%.0fh", wait.Until.Sub(run.Created).Hours()))
	case wait.Kind == perdure.WaitChild && generatedID.MatchString(wait.Name):
		fields = append(fields, "("+c.describeRun(wait.Name)+")")
	case wait.Name != "":
		fields = append(fields, wait.Name)
	}
	if wait.Version != "" {
		fields = append(fields, "version="+wait.Version)
	}
	if wait.LockedBy != "" {
		fields = append(fields, "locked-by="+wait.LockedBy)
	}
	if wait.Parked {
		fields = append(fields, "parked")
	}
	if wait.Stalled != "" {
		fields = append(fields, "stalled")
	}
	return strings.Join(fields, " ")
}
