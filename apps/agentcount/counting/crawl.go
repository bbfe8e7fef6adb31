package counting

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

var crawlOrchestration = perdure.NewOrchestration[crawlState, perdure.None]("agentcount.walk")

// An execution continues as new at either limit, which bounds its history and memory.
const (
	stepsPerExecution    = 1000
	listingsPerExecution = 25_000
)

// crawlState is the input of a crawl over one search's pages, and carries its state across continue-as-new. Its JSON
// field names are stored in histories.
type crawlState struct {
	Process string
	Search  feed.Search
	Plan    Plan
	From    int
	OnePage bool

	Pass passState
	// IsSecondPass is true if the first pass may have missed listings.
	IsSecondPass bool `json:"Second"`
	// Counted is the search's count of distinct listings at the last save.
	Counted int
}

// crawler runs one execution of a crawl.
type crawler struct {
	crawlState
	ctx           *perdure.Context
	fetchActivity perdure.Activity[feed.Request, feed.Page]

	pending                 []pendingPage
	unsaved                 []feed.Listing
	saveTimer               perdure.Awaitable // nil while unsaved is empty
	stepCount, listingCount int
}

type pendingPage struct {
	number int
	future perdure.Future[feed.Page]
}

func (c *crawler) runExecution() (none perdure.None, err error) {
	if c.Pass.Next == 0 {
		c.Pass = c.newPass()
	}
	for c.prefetchPages(); len(c.pending) > 0; c.prefetchPages() {
		c.awaitNextPage()
	}
	c.saveListings()
	if c.hasMorePages() {
		return crawlOrchestration.ContinueAsNew(c.ctx, c.crawlState)
	}
	if c.OnePage { // a failed SaveDetails page invalidates no count, so the status stays
		return none, c.Pass.getAbortError()
	}
	outcome, needsSecondPass := c.evaluatePass()
	if needsSecondPass && !c.IsSecondPass {
		c.IsSecondPass, c.Pass = true, c.newPass()
		c.Pass.Validated = true
		return crawlOrchestration.ContinueAsNew(c.ctx, c.crawlState)
	}
	_, err = recordOp.Call(c.ctx, progressEntity.Key(c.Process),
		progressUpdate{Search: c.Search, Total: c.Pass.Total, Outcome: &outcome})
	return none, err
}

// newPass returns a pass whose Last is its first page, so that an invalid key costs only one request.
func (c *crawlState) newPass() passState {
	first := c.From
	if c.Plan.Linked {
		first = 1
	}
	return passState{Next: first, Last: first, Total: -1}
}

func (c *crawlState) hasMorePages() bool {
	return c.Pass.AbortReason == "" && c.Pass.Next <= c.Pass.Last && (!c.OnePage || c.Pass.Next <= c.From)
}

func (c *crawler) prefetchPages() {
	for c.hasMorePages() && len(c.pending) < c.Plan.Parallel &&
		c.stepCount < stepsPerExecution && c.listingCount+len(c.pending)*c.Pass.PageSize < listingsPerExecution {
		request := feed.Request{Search: c.Search, Number: c.Pass.Next, Link: c.Pass.Link, Validated: c.Pass.Validated}
		c.pending = append(c.pending,
			pendingPage{number: request.Number, future: c.fetchActivity.Start(c.ctx, request)})
		c.Pass.Next++
		c.stepCount++
	}
}

// awaitNextPage handles the first pending page to complete, or saves if saveTimer fires first.
func (c *crawler) awaitNextPage() {
	awaitables := make([]perdure.Awaitable, 0, len(c.pending)+1)
	for _, page := range c.pending {
		awaitables = append(awaitables, page.future)
	}
	if c.saveTimer != nil {
		awaitables = append(awaitables, c.saveTimer)
	}
	first := c.ctx.Any(awaitables...)
	if first == len(c.pending) {
		c.saveListings()
		return
	}
	number := c.pending[first].number
	page, err := c.pending[first].future.Get()
	c.pending = slices.Delete(c.pending, first, first+1)
	if err != nil {
		c.Pass.recordFailure(number, err)
		return
	}
	c.Pass.recordPage(number, page)
	if number < c.From { // fetched only for its next link
		return
	}
	c.unsaved = append(c.unsaved, page.Listings...)
	c.listingCount += len(page.Listings)
	if c.saveTimer == nil {
		// A save rewrites entity states whose size is proportional to Counted. The interval therefore grows with
		// Counted, or the total cost would be quadratic.
		c.saveTimer = c.ctx.After(time.Second/4 + time.Duration(c.Counted)*time.Second/10_000)
	}
}

// saveListings counts the unsaved listings. It updates Progress last, so Progress never exceeds the agents' counts.
func (c *crawler) saveListings() {
	listings := c.unsaved
	c.unsaved = nil
	c.saveTimer = nil
	c.stepCount += 2*min(len(listings), shardCount) + 2

	newListings, err := deduplicateListings(c.ctx, c.Process, c.Search, listings)
	c.abortOnError(err)
	update := progressUpdate{
		Search:          c.Search,
		NewListingCount: len(newListings),
		Total:           c.Pass.Total,
		OnePage:         c.OnePage,
	}
	c.Pass.NewListingCount += len(newListings)
	if c.Plan.SkipSold {
		newListings = slices.DeleteFunc(newListings, func(l feed.Listing) bool { return l.Sold })
	}
	c.abortOnError(addAgentCounts(c.ctx, c.Process, c.Search, newListings))
	c.Counted, err = recordOp.Call(c.ctx, progressEntity.Key(c.Process), update)
	c.abortOnError(err)
}

func (c *crawler) abortOnError(err error) {
	if err != nil {
		c.Pass.AbortReason = "the counts could not be saved: " + getErrorMessage(err)
	}
}
