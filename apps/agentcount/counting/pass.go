package counting

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

const (
	maxPages = 1_000_000
	// maxFailedPages is the number of permanently failed pages at which a pass aborts.
	maxFailedPages = 10
)

// passState is the state of one pass over a search's pages. Its JSON field names are stored in histories.
type passState struct {
	// Next is the next page number to request, and Last the highest that is known to exist.
	Next, Last int
	Link       string
	PageSize   int
	// Validated is true once a page has been fetched successfully.
	Validated bool `json:"Proven"`

	// Total is the latest total that the API reported, or -1 if there is none.
	Total int
	// MinTotal is the lowest Total of this pass.
	MinTotal int `json:"Lowest"`
	// TotalChanged is true if Total changed during this pass.
	TotalChanged bool `json:"Moved"`
	// NewListingCount is the number of listings that were first seen in this pass.
	NewListingCount int `json:"Fresh"`
	// CycleCheckpoint is the checksum of an earlier page. A page with the same checksum indicates a cycle.
	CycleCheckpoint []byte `json:"Landmark"`

	// FailedPages holds the numbers of the pages that failed permanently.
	FailedPages []int `json:"Unread"`
	// LastError is the error message of the last of FailedPages.
	LastError string `json:"Cause"`
	// AbortReason is empty unless the pass was aborted.
	AbortReason string `json:"Stopped"`
}

func (p *passState) recordPage(number int, page feed.Page) {
	// Past the last page, an API may report a total of 0.
	if page.Total >= 0 && (len(page.Listings) > 0 || p.Total < 0) {
		p.TotalChanged = p.TotalChanged || (p.Total >= 0 && p.Total != page.Total)
		if p.Total < 0 || page.Total < p.MinTotal {
			p.MinTotal = page.Total
		}
		p.Total = page.Total
	}
	p.Last = max(p.Last, page.Last)
	p.Link = page.Next
	p.Validated = true
	p.PageSize = max(p.PageSize, len(page.Listings))
	p.AbortReason = cmp.Or(p.AbortReason, page.LinkError)
	if p.Last > maxPages {
		p.AbortReason = fmt.Sprintf("the page count exceeds the limit of %d", maxPages)
	}
	if page.Last == number+1 {
		p.detectCycle(number, page)
	}
}

// detectCycle applies Brent's algorithm to an API whose pages reveal only the next page.
func (p *passState) detectCycle(number int, page feed.Page) {
	content := []byte(page.Next)
	for _, listing := range page.Listings {
		content = append(content, listing.Fingerprint...)
	}
	checksum := feed.ComputeFingerprint(string(content))
	lastByTotal := 0
	if page.Next == "" && p.Total > 0 && p.PageSize > 0 {
		lastByTotal = (p.Total + p.PageSize - 1) / p.PageSize
	}
	switch repeats := bytes.Equal(checksum, p.CycleCheckpoint); {
	case repeats && lastByTotal > 0 && number > lastByTotal: // some APIs clamp to the last page
		p.Last = number
	case repeats:
		p.AbortReason = fmt.Sprintf("pagination cycle: page %d repeats an earlier page", number)
	case number < lastByTotal && p.Last > lastByTotal: // out of order: keep the last page as checkpoint
	case bits.OnesCount(uint(number)) == 1 || number == lastByTotal:
		p.CycleCheckpoint = checksum
	}
}

func (p *passState) recordFailure(number int, err error) {
	if p.AbortReason != "" {
		return
	}
	p.FailedPages, p.LastError = append(p.FailedPages, number), getErrorMessage(err)
	// Abort if the next page is reachable only through this one, or further requests would fail too.
	if !p.Validated || p.Link != "" || (number == p.Last && p.Total < 0) || len(p.FailedPages) >= maxFailedPages ||
		errors.Is(err, feed.ErrKeyRejected) {
		p.AbortReason = p.describeFailedPages()
	}
}

func (p *passState) describeFailedPages() string {
	if len(p.FailedPages) == 1 {
		return fmt.Sprintf("page %d could not be read: %s", p.FailedPages[0], p.LastError)
	}
	numbers := strings.Trim(fmt.Sprint(slices.Sorted(slices.Values(p.FailedPages))), "[]")
	return fmt.Sprintf("pages %s could not be read: %s", strings.ReplaceAll(numbers, " ", ", "), p.LastError)
}

func (p *passState) getAbortError() error {
	if p.AbortReason == "" {
		return nil
	}
	return errors.New(p.AbortReason)
}

// evaluatePass returns the crawl's outcome after a pass, and whether a second pass could improve it. When pages shift,
// a listing can move to a page that was already fetched, and a matching total does not rule that out.
func (c *crawlState) evaluatePass() (outcome Outcome, needsSecondPass bool) {
	switch p := &c.Pass; {
	case p.AbortReason != "":
		return Outcome{Status: Failed, Problem: p.AbortReason}, false
	case len(p.FailedPages) > 0 && (p.Total < 0 || p.TotalChanged || c.Counted < p.Total):
		return Outcome{Status: Incomplete, Problem: p.describeFailedPages()}, false
	case c.From > 1:
		return Outcome{
			Status:  Done,
			Problem: fmt.Sprintf("the count began at page %d, so the pages before it are missing", c.From),
		}, false
	case c.Counted < p.MinTotal:
		return Outcome{
			Status:  Done,
			Problem: fmt.Sprintf("the API reports %d listings, but two passes found only %d", p.Total, c.Counted),
		}, true
	case p.TotalChanged && (p.NewListingCount > 0 || !c.IsSecondPass):
		return Outcome{
			Status:  Done,
			Problem: "the listings kept changing through two passes, so some may have been missed",
		}, true
	}
	return Outcome{Status: Done}, false
}

// getErrorMessage returns the message of err without the failure type prefix.
func getErrorMessage(err error) string {
	if failure, ok := errors.AsType[*perdure.Failure](err); ok {
		return failure.Message
	}
	return err.Error()
}
