package dashboard

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
)

// maxTargets exceeds the length of every list in which targets can be selected.
const maxTargets = 500

// actionForm is the state of an action's form, before it is submitted or after it was rejected.
type actionForm struct {
	Action *action
	IDs    []string
	Values url.Values
	// Nonce determines the request ids, so that a form that is submitted twice applies once.
	Nonce  string
	Errors []string
	// SuccessCount counts the targets that were changed, which are no longer among IDs.
	SuccessCount int
	CancelURL    string
}

func findAction(name string) *action {
	if i := slices.IndexFunc(actions, func(a *action) bool { return a.Name == name }); i >= 0 {
		return actions[i]
	}
	return nil
}

// noChangeNotices are for a target that is already deleted or needs no change. That is not an error: a form
// can be submitted twice, and a recursive purge can delete other selected runs.
var noChangeNotices = map[string]string{
	"gone":             "Already gone, so nothing was deleted",
	"partly-gone":      "Some were already gone, and the others are deleted",
	"unchanged":        "Nothing changed: the status needed no such action",
	"partly-unchanged": "Done, except for those whose status needed no such action",
}

// GetNotice returns the result message of the action that redirected to this page, or "".
func (p page) GetNotice() string {
	if a := findAction(p.GetQuery("done")); a != nil {
		return a.SuccessNotice
	}
	return noChangeNotices[p.GetQuery("done")]
}

func (c *requestContext) parseActionForm(values url.Values) (*actionForm, error) {
	a := findAction(values.Get("do"))
	if a == nil {
		return nil, newInvalidError("%.40q is not an action", values.Get("do"))
	}
	// Every action is a write, so any write call tells whether the caller may use this one.
	if err := c.Grant.Check(&protocol.Request{Call: model.NewStartCall(model.Start{})}); err != nil {
		return nil, err
	}
	f := &actionForm{
		Action:    a,
		Values:    values,
		Nonce:     cmp.Or(c.r.PostForm.Get("nonce"), rand.Text()),
		CancelURL: c.BuildLink(a.listPath),
	}
	if a == start {
		return f, nil
	}
	f.IDs = slices.Compact(slices.Sorted(slices.Values(values["id"])))
	if len(f.IDs) == 0 || len(f.IDs) > maxTargets {
		return nil, newInvalidError("select at least one row, and at most %d", maxTargets)
	}
	if a.deletesTarget { // reject an id of the wrong kind before the form asks for confirmation
		for _, id := range f.IDs {
			if _, err := a.buildCall(id, values); err != nil {
				return nil, err
			}
		}
	}
	if len(f.IDs) == 1 && !f.returnsToList() {
		f.CancelURL = c.BuildIDLink(f.IDs[0]).Link
	}
	return f, nil
}

func (c *requestContext) renderForm(f *actionForm, code int) {
	section := strings.TrimPrefix(f.Action.listPath, "/")
	c.renderPage(page{Template: "action-form", Title: f.Action.Label, Section: section, Status: code, Data: f})
}

func (c *requestContext) showActionForm() error {
	f, err := c.parseActionForm(c.query)
	if err == nil && f.Action.replacesState && len(f.IDs) == 1 {
		err = c.prefillState(f)
	}
	if err == nil {
		c.renderForm(f, http.StatusOK)
	}
	return err
}

func (c *requestContext) submitActionForm() error {
	// URL encoding expands a byte to at most three.
	if err := c.readForm(3*c.node.Limits().PayloadBytes + 1<<20); err != nil {
		return err
	}
	f, err := c.parseActionForm(c.r.PostForm)
	if err != nil {
		return err
	}
	f.validateFields()
	if len(f.Errors) > 0 {
		c.renderForm(f, http.StatusBadRequest)
	} else {
		c.applyForm(f)
	}
	return nil
}

// applyForm continues after a rejected target, and then renders the form again with only the rejected ones.
func (c *requestContext) applyForm(f *actionForm) {
	targets := f.IDs
	if f.Action == start {
		targets = []string{f.Values.Get("id")}
	}
	// An edited form is a new request, although its nonce is unchanged.
	requestID := protocol.ToRequestUUID(f.Nonce + f.getFieldValues().Encode())
	var rejectedIDs []string
	var problem httpguard.Problem
	var redirectID string
	var missingCount, ignoredCount int
	for _, id := range targets {
		reply, isIgnored, err := c.applyToTarget(id, f, protocol.ToRequestUUID(requestID.String()+id).String())
		switch {
		case err != nil:
			problem = httpguard.ToProblem(err)
			rejectedIDs = append(rejectedIDs, id)
			f.Errors = append(f.Errors, problem.Detail)
		case f.Action.deletesTarget && reply.GetPurged().GetDeletedInstanceCount() == 0:
			missingCount++
		case isIgnored:
			ignoredCount++
		}
		redirectID = cmp.Or(reply.GetStarted().GetInstanceId(), reply.GetRestarted().GetInstanceId(), id)
	}
	switch {
	case len(rejectedIDs) > 0:
		if f.Action != start {
			f.IDs = rejectedIDs
			f.SuccessCount = len(targets) - len(rejectedIDs) - missingCount - ignoredCount
		}
		c.renderForm(f, problem.Status)
	case missingCount == len(targets):
		c.redirect(c.BuildLink(f.Action.listPath, "done", "gone"))
	case missingCount > 0:
		c.redirect(c.BuildLink(f.Action.listPath, "done", "partly-gone"))
	case f.Action.deletesTarget || f.returnsToList() || len(targets) > 1:
		c.redirect(c.BuildLink(f.Action.listPath, "done", f.selectNotice(ignoredCount)))
	default:
		c.redirect(c.BuildIDLink(redirectID).Link + "&done=" + f.selectNotice(ignoredCount))
	}
}

// applyToTarget always sends the call, since only the engine knows whether it applies. It reads the run
// first if the action can be ignored, because the reply does not say that the run was unchanged.
func (c *requestContext) applyToTarget(
	id string,
	f *actionForm,
	requestID string,
) (reply *protocol.Reply, isIgnored bool, err error) {
	if f.Action.replacesState {
		if err := c.checkStateUnchanged(id, f); err != nil {
			return nil, false, err
		}
	}
	if len(f.Action.statusRule.Ignored) > 0 {
		run, err := c.getRun(id)
		if err != nil {
			return nil, false, err
		}
		isIgnored = f.Action.statusRule.IsIgnored(run.OrchestrationStatus)
	}
	call, err := f.Action.buildCall(id, f.Values)
	if err != nil {
		return nil, false, err
	}
	reply, err = c.sendRequest(&protocol.Request{RequestId: requestID, Call: call})
	return reply, isIgnored, err
}

// selectNotice returns the key of the notice after a success that left ignoredCount of the targets as they were.
func (f *actionForm) selectNotice(ignoredCount int) string {
	switch {
	case ignoredCount == 0:
		return f.Action.Name
	case ignoredCount < len(f.IDs):
		return "partly-unchanged"
	case f.Action == terminate && f.Values.Has("recursive"):
		return terminateChildren.Name
	default:
		return "unchanged"
	}
}

func (f *actionForm) returnsToList() bool {
	return f.Action.returnsToList && f.Values.Get("origin") != "entity"
}

func (f *actionForm) getFieldValues() url.Values {
	values := url.Values{"do": {f.Action.Name}}
	for _, field := range f.Action.Fields {
		values[field.Name] = f.Values[field.Name]
	}
	return values
}

// validateFields trims the fields' values, and appends to f.Errors for each invalid one.
func (f *actionForm) validateFields() {
	for _, field := range f.Action.Fields {
		if field.Kind == "checkbox" {
			continue
		}
		value := strings.TrimSpace(f.Values.Get(field.Name))
		f.Values.Set(field.Name, value)
		subject := "the " + strings.ToLower(field.Label)
		switch {
		case !utf8.ValidString(value):
			f.Errors = append(f.Errors, subject+" is not valid UTF-8")
		case field.Required && value == "":
			f.Errors = append(f.Errors, subject+" is empty")
		case field.Kind == "json" && value != "":
			if err := json.Unmarshal([]byte(value), new(json.RawMessage)); err != nil {
				f.Errors = append(f.Errors, subject+" is not JSON: "+err.Error())
			}
		}
	}
}
