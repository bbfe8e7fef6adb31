package feed

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	specialCharacterKey = "s3cret/+=é"
	itemPaths           = `"id": "$.id", "group": "$.by.id", "label": "$.by['full.name']"`
)

func loadSourceText(t *testing.T, text string) (*Source, error) {
	file := filepath.Join(t.TempDir(), "source.json")
	testbed.Must(t, os.WriteFile(file, []byte(text), 0o600))
	return LoadSource(file, specialCharacterKey)
}

func newFileSource(t *testing.T, parsedURL, extraFields string) *Source {
	source, err := loadSourceText(t, fmt.Sprintf(`{"url": %q, %s, %s}`, parsedURL, itemPaths, extraFields))
	testbed.Must(t, err)
	return source
}

// fetchAllGroups fetches all pages, and returns each item's group and label.
func fetchAllGroups(t *testing.T, source *Source) (groups string) {
	t.Helper()
	for r, last := (Request{Number: 1}), 1; r.Number <= min(last, 10); r.Number++ {
		page, err := source.Fetch(t.Context(), r)
		testbed.Must(t, err)
		if strings.Contains(page.Next, "s3cret") {
			t.Errorf("the link %s holds the key", page.Next)
		}
		for _, listing := range page.Listings {
			groups += listing.AgentID + ":" + listing.AgentName + " "
		}
		last = page.Last
		r.Link = page.Next
		r.Validated = true
	}
	return groups
}

func TestEachPaginationModeFetchesAllItems(t *testing.T) {
	server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.FormValue("p"))
		if r.FormValue("key") != specialCharacterKey && r.Header.Get("X-Key") != "Key "+specialCharacterKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if n > 2 {
			http.NotFound(w, r)
			return
		}
		bare := ""
		keyed := ""
		if n < 2 {
			bare = fmt.Sprintf("?fields=a,b&p=%d", n+1)
			keyed = "http://" + r.Host + "/" + bare + "&key=" + strings.ToLower(url.QueryEscape(specialCharacterKey))
			w.Header().Set("Link", `<?p=0>; title="a, <b>"; rel=first, <`+bare+`>; rel="next last"`)
		}
		fmt.Fprintf(w,
			`{"pages":3,"total":"3","next":%q,"links":[{"rel":"next","href":%q}],"items":[{"id":%d,"by":{"id":900719925474099%d3,"full.name":"n"}}]}`,
			keyed, bare, n, n)
	})
	for name, c := range map[string][2]string{
		"a count of pages":         {"/?p={page}&key={key}", `"items": "$.items", "firstPage": 0, "pages": "$.pages"`},
		"a total":                  {"/?p={page}&key={key}", `"items": "$.items[*]", "firstPage": 0, "total": "$.total"`},
		"pages until none is left": {"/?p={page}&key={key}", `"items": "$.items[?@.id >= 0]", "firstPage": 0`},
		"a link with the key":      {"/?key={key}", `"items": "$.items", "paging": "link", "next": "$.next"`},
		"a link without the key":   {"/?key={key}", `"items": "$.items", "paging": "link", "next": "$.links[?@.rel == 'next'].href"`},
		"the Link header":          {"/", `"items": "$.items", "paging": "header", "headers": {"X-Key": "Key {key}"}`},
	} {
		actual := fetchAllGroups(t, newFileSource(t, server.URL+c[0], c[1]))
		if actual != "90071992547409903:n 90071992547409913:n 90071992547409923:n " {
			t.Errorf("%s: got groups %s", name, actual)
		}
	}
}

func TestFetchRejectsCrossHostLinksAndRedirects(t *testing.T) {
	other := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("the other host received a request") })
	const extraFields = `"items": "$", "paging": "header", "headers": {"X-Key": "{key}"}`

	linking := startServer(t, newResponseHandler(200, `[{"id":1,"by":null}]`, "Link", "<"+other.URL+">; rel=next"))
	page, err := newFileSource(t, linking.URL, extraFields).Fetch(t.Context(), Request{Number: 1})
	if err != nil || len(page.Listings) != 1 || page.Next != "" || !strings.Contains(page.LinkError, "different host") {
		t.Errorf("got %+v, %v", page, err)
	}

	redirecting := startServer(t, newResponseHandler(307, "", "Location", other.URL))
	_, err = newFileSource(t, redirecting.URL, extraFields).Fetch(t.Context(), Request{Number: 1})
	if !perdure.IsPermanent(err) {
		t.Errorf("got %v", err)
	}
}

func TestFetchKeepsLongAndMissingIDsDistinctAndBounded(t *testing.T) {
	long := strings.Repeat("é", 5000)
	body := fmt.Sprintf(`[{"id":1,"by":{"id":"%sa"}}, {"by":{"id":"%sb"}}, {"by":null}]`, long, long)
	page, err := newFileSource(t, startServer(t, newResponseHandler(200, body)).URL+"/{page}",
		`"items": "$"`).Fetch(t.Context(), Request{Number: 1})
	testbed.Must(t, err)
	if l := page.Listings; l[0].AgentID == l[1].AgentID || len(l[0].AgentID) > 250 || l[2].AgentID != "" ||
		string(l[1].Fingerprint) == string(l[2].Fingerprint) {
		t.Errorf("got %+v", l)
	}
}

func TestPathMismatchOnFirstPageIsPermanent(t *testing.T) {
	for body, expected := range map[string]string{
		`{"results":[]}`:                         "no array at $.items",
		`{"items":[{"key":1,"by":{"id":1}}]}`:    "no item has an id at $.id",
		`{"items":[{"id":1,"user":{"id":1}}]}`:   "no item has a group at $.by.id",
		`{"items":[{"id":1,"by":{"id":[1,2]}}]}`: "$.by.id must be a single string or number",
	} {
		_, err := newFileSource(t, startServer(t, newResponseHandler(200, body)).URL+"/{page}",
			`"items": "$.items"`).Fetch(t.Context(), Request{Number: 1})
		if !perdure.IsPermanent(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s returned %v", body, err)
		}
	}
}

func TestLoadSourceRejectsInvalidDefinition(t *testing.T) {
	for extraFields, expected := range map[string]string{
		`"url": "http://localhost/{page}"`:                          `"items", "id" and "group" are required`,
		`"url": "http://localhost/{page}", "items": "items"`:        `"items" is not a JSON path`,
		`"url": "http://localhost/{page}", "itmes": "$"`:            `unknown field "itmes"`,
		`"url": "http://localhost/", "items": "$"`:                  "must contain {page}",
		`"url": "localhost/{page}", "items": "$"`:                   "http or https",
		`"url": "http://localhost/", "items": "$", "paging":"link"`: `"next"`,
		`"url": "http://localhost/", "items": "$", "paging":"more"`: `"paging" must be "number", "link" or "header", got "more"`,
		"\n\n\"url\": s3cret":                                       "line 3",
	} {
		_, err := loadSourceText(t, "{"+itemPaths+", "+extraFields+"}")
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s returned %v", extraFields, err)
		}
	}
}
