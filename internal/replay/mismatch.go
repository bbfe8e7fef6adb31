package replay

import "fmt"

const mismatchAdvice = "Deploy the code that made this history, and give changed code a new Version"

func newMismatch(id int32, difference string) error {
	return fmt.Errorf("replay mismatch at step %d: %s. %s", id, difference, mismatchAdvice)
}

// PayloadMismatch is a replay mismatch in a payload. Its message can quote payload values, so log Summary
// instead.
type PayloadMismatch struct {
	Summary string
	cause   error
}

func (m *PayloadMismatch) Error() string {
	return fmt.Sprintf("%s: %v. %s", m.Summary, m.cause, mismatchAdvice)
}

func newPayloadMismatch(location string, cause error) error {
	return &PayloadMismatch{Summary: "replay mismatch at " + location, cause: cause}
}

func newStepMismatch(id int32, recorded signature, codeBehavior string) error {
	return newMismatch(id, fmt.Sprintf("the history has %s, but the code %s", recorded, codeBehavior))
}
