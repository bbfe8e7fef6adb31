// Package feed fetches the pages of a JSON API: the listings feed, or one that a source file defines. No result or
// error contains the API key.
package feed

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/perdure-dev/perdure/apps/agentcount/jsonfile"
)

// Search is one of the two lists that a process counts.
type Search int

// The values of Search.
const (
	Normal Search = iota
	Garden
)

func (s Search) String() string { return [...]string{"overall", "garden"}[s] }

// The values of a source file's "paging" field.
const (
	pagingByNumber = "number"
	pagingByLink   = "link"
	pagingByHeader = "header"
)

// definition is the content of a source file.
type definition struct {
	URL, GardenURL string
	Headers        map[string]string

	Paging    string
	FirstPage *int

	Items, Total, Pages, Next jsonPath // relative to a page
	ID, Group, Label, Sold    jsonPath // relative to an item
}

// Source is a paged JSON API. It is safe for concurrent use.
type Source struct {
	// Name identifies the source, so that a process is never resumed with a different one.
	Name string

	def      definition
	key      apiKey
	client   *http.Client
	builtIn  bool
	throttle throttleTracker
}

// NewListingsSource returns the built-in listings feed at baseURL, which ends in json/.
func NewListingsSource(baseURL, key string) (*Source, error) {
	if _, err := parseHTTPURL(baseURL); err != nil || strings.ContainsAny(baseURL, "?#") {
		return nil, errors.New("ApiBaseUrl must be an http or https URL that ends in json/")
	}
	// The feed computes its page count from the requested pagesize, although a page holds at most 25 listings.
	buildSearchURL := func(zone string) string {
		return strings.TrimRight(baseURL, "/") + "/{key}/?type=koop&zo=" + zone + "&page={page}&pagesize=25"
	}
	source, err := newSource("listings", key, definition{
		URL:       buildSearchURL("/amsterdam/"),
		GardenURL: buildSearchURL("/amsterdam/tuin/"),
		Items:     mustParsePath("$.Objects"),
		Total:     mustParsePath("$.TotaalAantalObjecten"),
		Pages:     mustParsePath("$.Paging.AantalPaginas"),
		ID:        mustParsePath("$.Id"),
		Group:     mustParsePath("$.MakelaarId"),
		Label:     mustParsePath("$.MakelaarNaam"),
		Sold:      mustParsePath("$.IsVerkocht"),
	})
	if err == nil {
		source.builtIn = true
	}
	return source, err
}

// LoadSource reads a source file. key replaces {key} in it, and may be empty if the file has no {key}.
func LoadSource(file, key string) (*Source, error) {
	decoder, err := jsonfile.NewDecoder(file)
	if err != nil {
		return nil, err
	}
	decoder.DisallowUnknownFields()
	var def definition
	if err := decoder.Decode(&def); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	definitionHash := sha256.Sum256(fmt.Append(nil, def.URL, def.GardenURL, def.Items, def.ID, def.Group))
	source, err := newSource(fmt.Sprintf("%s#%x", filepath.Base(file), definitionHash[:4]), key, def)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return source, nil
}

func newSource(name, key string, def definition) (*Source, error) {
	def.Paging = cmp.Or(strings.ToLower(strings.TrimSpace(def.Paging)), pagingByNumber)
	def.FirstPage = cmp.Or(def.FirstPage, new(1))
	if err := def.validate(); err != nil {
		return nil, err
	}
	if key == "" && strings.Contains(fmt.Sprint(def.URL, def.GardenURL, def.Headers), keyPlaceholder) {
		return nil, errors.New("ApiKey is not set")
	}
	return &Source{Name: name, def: def, key: newAPIKey(key), client: newHTTPClient()}, nil
}

func (d *definition) validate() error {
	switch {
	case !d.Items.isSet() || !d.ID.isSet() || !d.Group.isSet():
		return errors.New(`"items", "id" and "group" are required`)
	case d.Paging != pagingByNumber && d.Paging != pagingByLink && d.Paging != pagingByHeader:
		return fmt.Errorf(`"paging" must be "number", "link" or "header", got %q`, d.Paging)
	case d.Next.isSet() != (d.Paging == pagingByLink):
		return errors.New(`"next" must be set if and only if "paging" is "link"`)
	}
	for _, template := range d.getURLTemplates() {
		parsedURL, err := parseHTTPURL(template)
		if err != nil {
			return errors.New(`"url" and "gardenUrl" must be http or https URLs`)
		}
		if d.Paging == pagingByNumber && !strings.Contains(parsedURL.Path+parsedURL.RawQuery, pagePlaceholder) {
			return errors.New(`the URL must contain {page} unless "paging" is "link" or "header"`)
		}
	}
	return nil
}

func (d *definition) getURLTemplates() []string {
	if d.GardenURL == "" {
		return []string{d.URL}
	}
	return []string{d.URL, d.GardenURL}
}

func parseHTTPURL(text string) (*url.URL, error) {
	parsedURL, err := url.Parse(text)
	if err != nil || parsedURL.Host == "" || (parsedURL.Scheme != "http" && parsedURL.Scheme != "https") {
		return nil, errors.New("not an http or https URL")
	}
	return parsedURL, nil
}

// HasGarden reports whether the source has a second search.
func (s *Source) HasGarden() bool { return s.def.GardenURL != "" }

// IsLinked reports whether a page is reachable only through the previous page's link.
func (s *Source) IsLinked() bool { return s.def.Paging != pagingByNumber }
