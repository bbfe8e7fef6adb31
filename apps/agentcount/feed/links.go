package feed

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	keyPlaceholder  = "{key}"
	pagePlaceholder = "{page}"
)

// apiKey holds the API key, its URL-escaped form, and a pattern that matches all of its encodings.
type apiKey struct {
	plain, escaped string
	encodings      *regexp.Regexp // nil if the key is empty
}

func newAPIKey(key string) apiKey {
	if key == "" {
		return apiKey{}
	}
	// An API that echoes the key in a link may percent-encode any of its characters.
	var pattern strings.Builder
	for _, char := range key {
		fmt.Fprintf(&pattern, "(?:%s|(?i:%%%s))", regexp.QuoteMeta(string(char)),
			strings.ReplaceAll(fmt.Sprintf("% x", string(char)), " ", "%"))
	}
	return apiKey{
		plain:     key,
		escaped:   strings.ReplaceAll(url.QueryEscape(key), "+", "%20"),
		encodings: regexp.MustCompile(pattern.String()),
	}
}

func (s apiKey) redact(text string) string {
	if s.encodings == nil {
		return text
	}
	return s.encodings.ReplaceAllLiteralString(text, keyPlaceholder)
}

// buildURL returns the URL for r. It is always on the search's own host, because r.Link has no host.
func (s *Source) buildURL(r Request) (*url.URL, error) {
	template := s.def.getURLTemplates()[r.Search]
	pageNumber := strconv.Itoa(r.Number - 1 + *s.def.FirstPage)
	replacer := strings.NewReplacer(keyPlaceholder, s.key.escaped, pagePlaceholder, pageNumber)
	first, err := parseHTTPURL(replacer.Replace(template))
	if err != nil || r.Link == "" {
		return first, err
	}
	next, err := parseHTTPURL(
		first.Scheme + "://" + first.Host + strings.ReplaceAll(r.Link, keyPlaceholder, s.key.escaped),
	)
	if err != nil {
		return nil, err
	}
	next.User = first.User
	// Add the key's query parameter if the link omits it.
	_, query, _ := strings.Cut(template, "?")
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if strings.Contains(value, keyPlaceholder) && !next.Query().Has(name) {
			next.RawQuery = strings.TrimPrefix(
				next.RawQuery+"&"+strings.ReplaceAll(pair, keyPlaceholder, s.key.escaped),
				"&",
			)
		}
	}
	return next, nil
}

// getNextLink returns the next page's path and query with the key redacted, or "" on the last page.
func (s *Source) getNextLink(response *http.Response, root gjson.Result) (string, error) {
	link, _, err := s.def.Next.getScalar(root)
	if s.def.Paging == pagingByHeader {
		link = parseNextLinkHeader(response.Header)
	}
	if link == "" {
		return "", err
	}
	current := response.Request.URL
	next, err := current.Parse(link)
	if err != nil {
		return "", errors.New("the next page link is not a valid URL")
	}
	// The scheme is ignored: behind a proxy, an https API often links to itself with http. buildURL keeps https.
	if !strings.EqualFold(next.Hostname(), current.Hostname()) || getExplicitPort(next) != getExplicitPort(current) {
		return "", fmt.Errorf("next page link not followed: different host %.80q", s.key.redact(next.Host))
	}
	return s.key.redact(next.RequestURI()), nil
}

func getExplicitPort(parsedURL *url.URL) string {
	if port := parsedURL.Port(); port != map[string]string{"http": "80", "https": "443"}[parsedURL.Scheme] {
		return port
	}
	return ""
}

// A link's URL may contain commas and semicolons, so the header cannot be split on them.
var (
	linkValuePattern = regexp.MustCompile(`<([^>]*)>((?:"[^"]*"|[^<"])*)`)
	relationPattern  = regexp.MustCompile(`;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))`)
)

func parseNextLinkHeader(header http.Header) string {
	for _, link := range linkValuePattern.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		rel := relationPattern.FindStringSubmatch(strings.ToLower(link[2]))
		if rel != nil && slices.Contains(strings.Fields(rel[1]+rel[2]), "next") {
			return link[1]
		}
	}
	return ""
}
