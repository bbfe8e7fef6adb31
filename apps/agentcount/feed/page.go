package feed

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// FingerprintBytes is the length of [Listing.Fingerprint].
const FingerprintBytes = 12

const (
	maxItems     = 10_000
	maxTextBytes = 200
)

// Request identifies one page. Its JSON field names are stored in histories.
type Request struct {
	Search Search
	// Number is 1-based, regardless of the source's firstPage.
	Number int
	// Link is the previous page's Next, for a linked source.
	Link string `json:",omitempty"`
	// Validated is true once a page of this search has been fetched, which shows that the key and the JSON paths are
	// valid.
	Validated bool `json:"Proven,omitempty"`
}

// Page is a parsed response. Its JSON field names are stored in histories.
type Page struct {
	Listings []Listing
	// Total is the search's size as reported by the API, or -1 if unknown.
	Total int
	// Last is the highest page number that this page shows to be worth requesting.
	Last int
	// Next is the link to the next page, without the host and with the key redacted.
	Next string `json:",omitempty"`
	// LinkError is the reason why the next page link cannot be followed, or empty.
	LinkError string `json:"DeadEnd,omitempty"`
}

// Listing is one item of a page. Its JSON field names are short because it is stored in histories.
type Listing struct {
	// Fingerprint is a fixed-size hash of the item's id.
	Fingerprint []byte `json:"f"`
	AgentID     string `json:"a"`
	AgentName   string `json:"n,omitempty"`
	Sold        bool   `json:"s,omitempty"`
}

// ComputeFingerprint returns the first 96 bits of the SHA-256 of id.
func ComputeFingerprint(id string) []byte {
	sum := sha256.Sum256([]byte(id))
	return sum[:FingerprintBytes]
}

func parseBody(body string) (gjson.Result, error) {
	body = strings.TrimSpace(strings.TrimPrefix(body, "\uFEFF"))
	if strings.HasPrefix(body, "<") {
		return gjson.Result{}, errors.New("the response is XML or HTML, expected JSON")
	}
	if !gjson.Valid(body) {
		return gjson.Result{}, errors.New("the response is not valid JSON")
	}
	return gjson.Parse(body), nil
}

func (d *definition) readPage(root gjson.Result, r Request) (page Page, err error) {
	if page.Listings, err = d.readListings(root, r); err != nil {
		return page, err
	}
	total, totalErr := readCount(d.Total, root)
	pages, pagesErr := readCount(d.Pages, root)
	page.Total = total
	switch listingCount := len(page.Listings); {
	case d.Paging != pagingByNumber: // parseResponse sets Last from the next link
	case pages >= 0:
		page.Last = pages
	case listingCount > 0 && r.Number == 1 && total >= 0:
		page.Last = (total + listingCount - 1) / listingCount
	case listingCount > 0:
		page.Last = r.Number + 1
	}
	if len(page.Listings) == 0 { // past the last page, an API may omit the counts
		return page, nil
	}
	return page, cmp.Or(totalErr, pagesErr)
}

func (d *definition) readListings(root gjson.Result, r Request) ([]Listing, error) {
	items, err := d.Items.getList(root)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	if len(items) > maxItems {
		return nil, fmt.Errorf("the page has %d items, and the limit is %d", len(items), maxItems)
	}
	listings := make([]Listing, len(items))
	var anyID, anyGroup bool
	project := newProjection(d.ID, d.Group, d.Label, d.Sold)
	for i, fullItem := range items {
		item := project(fullItem)
		id, _, idErr := d.ID.getScalar(item)
		group, hasGroup, groupErr := d.Group.getScalar(item)
		label, _, labelErr := d.Label.getScalar(item)
		sold, _, soldErr := d.Sold.getScalar(item)
		if err := cmp.Or(idErr, groupErr, labelErr, soldErr); err != nil {
			return nil, err
		}
		anyID = anyID || id != ""
		anyGroup = anyGroup || hasGroup
		// An item without an id is identified by its raw JSON.
		listings[i] = Listing{
			Fingerprint: ComputeFingerprint(cmp.Or(id, fullItem.Raw)),
			AgentID:     truncateText(group),
			AgentName:   truncateText(label),
			Sold:        sold == "true",
		}
	}
	switch {
	case !r.Validated && !anyID:
		return nil, fmt.Errorf("no item has an id at %s", d.ID)
	case !r.Validated && !anyGroup:
		return nil, fmt.Errorf("no item has a group at %s", d.Group)
	}
	return listings, nil
}

// readCount returns the non-negative integer at p, or -1 if p is not set.
func readCount(p jsonPath, root gjson.Result) (int, error) {
	if !p.isSet() {
		return -1, nil
	}
	text, _, _ := p.getScalar(root)
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 || count > math.MaxInt32 {
		return -1, fmt.Errorf("the response has no count at %s", p)
	}
	return count, nil
}

// truncateText cuts text to maxTextBytes and appends a hash, so that distinct inputs stay distinct.
func truncateText(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	end := maxTextBytes
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%s… %x", text[:end], ComputeFingerprint(text)[:6])
}
