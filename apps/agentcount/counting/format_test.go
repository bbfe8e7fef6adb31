package counting

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

// Histories hold these JSON field names, so renaming a Go field must not change them.
func TestStoredJSONFieldNamesAreStable(t *testing.T) {
	for stored, target := range map[string]any{
		`{"Process":"p","Search":1,"From":1,"OnePage":true,"Second":true,"Counted":1,` +
			`"Plan":{"Source":"s","HasGarden":true,"Linked":true,"SkipSold":true,"Parallel":1},` +
			`"Pass":{"Next":1,"Last":1,"Link":"l","PageSize":1,"Proven":true,"Total":1,"Lowest":1,"Moved":true,` +
			`"Fresh":1,"Landmark":"AA==","Unread":[1],"Cause":"c","Stopped":"s"}}`: new(crawlState),
		`{"Search":1,"Fresh":1,"Total":1,"OnePage":true,"Outcome":{"Status":"done","Problem":"p"}}`:        new(progressUpdate),
		`{"Search":1,"Number":1,"Link":"l","Proven":true}`:                                                 new(feed.Request),
		`{"Listings":[{"f":"AA==","a":"a","n":"n","s":true}],"Total":1,"Last":1,"Next":"n","DeadEnd":"d"}`: new(feed.Page),
	} {
		decoder := json.NewDecoder(strings.NewReader(stored))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(target); err != nil {
			t.Errorf("decoding %T: %v", target, err)
		}
	}
}
