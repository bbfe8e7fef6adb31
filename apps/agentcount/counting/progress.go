package counting

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

var (
	progressEntity = perdure.NewEntity[Progress]("CountProgress")
	receiveOp      = perdure.NewOp[receiveInput, perdure.None](progressEntity, "receive")
	retryOp        = perdure.NewOp[perdure.None, perdure.None](progressEntity, "retry")
	recordOp       = perdure.NewOp[progressUpdate, int](progressEntity, "record")

	// ErrNoProcess is returned for an unknown process id.
	ErrNoProcess = perdure.NewError("NoSuchProcess")
)

// Status is the status of a process or of one of its searches.
type Status string

// The values of Status.
const (
	Running Status = "running"
	Done    Status = "done"
	// Incomplete means that the last page was reached, but some pages failed.
	Incomplete Status = "incomplete"
	// Failed means that the search aborted before the last page.
	Failed Status = "failed"
)

// CanRetry reports whether s leaves unfetched pages that a retry could fetch.
func (s Status) CanRetry() bool { return s == Incomplete || s == Failed }

// Progress is the state of a process. NormalProgress and GardenProgress count the distinct listings so far, including
// sold ones.
type Progress struct {
	ProcessID string `json:"ProcessId"`
	Status    Status

	NormalProgress        int
	NumberOfNormalObjects int
	IsNormalSearchDone    bool
	GardenProgress        int
	NumberOfGardenObjects int
	IsGardenSearchDone    bool

	// InErrorState is true if the counts may be wrong. ErrorReason gives the cause.
	InErrorState bool
	ErrorReason  string

	Started  time.Time
	FromPage int
	Plan     Plan
	// Searches is indexed by [feed.Search]. Status, InErrorState and ErrorReason are derived from it.
	Searches [2]Outcome
}

// Outcome is the status of one search, with its warning or error in Problem.
type Outcome struct {
	Status  Status
	Problem string `json:",omitempty"`
}

// receiveInput is a message with the Plan of the Service that received it.
type receiveInput struct {
	Message Message
	Plan    Plan
}

// progressUpdate is what a crawl reports to its Progress entity. Its JSON field names are stored in histories.
type progressUpdate struct {
	Search          feed.Search
	NewListingCount int `json:"Fresh"`
	Total           int
	// OnePage is true for a crawl that SaveDetails launched.
	OnePage bool
	// Outcome is nil until the crawl has ended.
	Outcome *Outcome
}

func (p *Progress) receiveMessage(ctx *perdure.EntityContext, input receiveInput) (none perdure.None, err error) {
	page := input.Message.ObjectNumber
	switch exists := p.ProcessID != ""; {
	case input.Message.MessageType == SaveDetails && !exists:
		return none, ErrNoProcess
	case input.Message.MessageType == SaveDetails:
		return none, p.launchCrawls(ctx, crawlState{From: page, OnePage: true}, func(Outcome) bool { return true })
	case exists:
		return none, nil
	}
	*p = Progress{ProcessID: input.Message.ProcessID, Started: time.Now().UTC(), FromPage: page, Plan: input.Plan}
	if !p.Plan.HasGarden {
		p.Searches[feed.Garden].Status = Done
	}
	return none, p.launchCrawls(ctx, crawlState{From: page}, func(Outcome) bool { return true })
}

func (p *Progress) retrySearches(ctx *perdure.EntityContext, none perdure.None) (perdure.None, error) {
	if p.ProcessID == "" {
		return none, ErrNoProcess
	}
	return none, p.launchCrawls(ctx, crawlState{From: p.FromPage}, func(o Outcome) bool { return o.Status.CanRetry() })
}

// launchCrawls launches a copy of state for each search of the source whose outcome satisfies shouldLaunch.
func (p *Progress) launchCrawls(ctx *perdure.EntityContext, state crawlState, shouldLaunch func(Outcome) bool) error {
	defer p.updateSummary()
	for i, outcome := range p.Searches {
		state.Process = ctx.Key()
		state.Plan = p.Plan
		state.Search = feed.Search(i)
		if !shouldLaunch(outcome) || (state.Search == feed.Garden && !p.Plan.HasGarden) {
			continue
		}
		if !state.OnePage {
			p.Searches[i] = Outcome{Status: Running}
		}
		id := fmt.Sprintf("agentcount/%s/%s/%s", state.Process, state.Search, ctx.RequestID())
		if _, err := crawlOrchestration.Launch(ctx, state, perdure.ID(id)); err != nil {
			return err
		}
	}
	return nil
}

// recordUpdate applies update and returns the search's count of distinct listings.
func (p *Progress) recordUpdate(update progressUpdate) int {
	counted := &p.NormalProgress
	total := &p.NumberOfNormalObjects
	if update.Search == feed.Garden {
		counted = &p.GardenProgress
		total = &p.NumberOfGardenObjects
	}
	wasBelowTotal := *counted < *total
	*counted += update.NewListingCount
	switch outcome := &p.Searches[update.Search]; {
	case update.OnePage && wasBelowTotal && *counted >= *total && outcome.Status != Running:
		*outcome = Outcome{Status: Done} // the page held the missing listings
	case update.OnePage:
	case update.Outcome != nil:
		*outcome = *update.Outcome
		fallthrough
	default:
		if update.Total < 0 { // the API reported no total
			update.Total = max(*total, *counted)
		}
		*total = update.Total
	}
	p.updateSummary()
	return *counted
}

func (p *Progress) updateSummary() {
	normal := p.Searches[feed.Normal]
	garden := p.Searches[feed.Garden]
	p.IsNormalSearchDone = normal.Status == Done || normal.Status == Incomplete
	p.IsGardenSearchDone = garden.Status == Done || garden.Status == Incomplete
	byPrecedence := []Status{Done, Incomplete, Failed, Running}
	p.Status = byPrecedence[max(slices.Index(byPrecedence, normal.Status), slices.Index(byPrecedence, garden.Status))]

	var reasons []string
	for i, outcome := range p.Searches {
		if outcome.Problem != "" {
			reasons = append(reasons, fmt.Sprintf("In the %s search, %s.", feed.Search(i), outcome.Problem))
		}
	}
	problem := cmp.Or(normal.Problem, garden.Problem)
	if problem != "" && (normal.Problem == garden.Problem || !p.Plan.HasGarden) {
		reasons = []string{strings.ToUpper(problem[:1]) + problem[1:] + "."}
	}
	p.InErrorState = reasons != nil
	p.ErrorReason = ""
	if p.InErrorState {
		p.ErrorReason = "The counts may be off. " + strings.Join(reasons, " ")
	}
}
