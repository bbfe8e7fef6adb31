package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/perdure-dev/perdure"
)

const (
	maxBodyBytes = 32 << 20
	// defaultRetryAfter applies to a rate limit response without a Retry-After header.
	defaultRetryAfter = 15 * time.Second
	rateLimitPhrase   = "request limit exceeded"
)

// ErrKeyRejected marks the error of a 401 or 403 response.
var ErrKeyRejected = perdure.NewError("KeyRefused")

var errRedirect = errors.New("redirect not followed: different host or scheme, or more than 5 redirects")

func newHTTPClient() *http.Client {
	// Only the reason phrase distinguishes the feed's rate limit from an invalid key, and HTTP/2 has none.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			Protocols:           &protocols,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     time.Minute,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if first := via[0].URL; len(via) > 5 || next.URL.Scheme != first.Scheme ||
				!strings.EqualFold(next.URL.Host, first.Host) {
				return errRedirect
			}
			return nil
		},
	}
}

// Fetch fetches and parses one page. The error is [perdure.Throttled] if the API throttles the request, and
// [perdure.Permanent] if a retry cannot succeed.
func (s *Source) Fetch(ctx context.Context, r Request) (Page, error) {
	response, err := s.sendRequest(ctx, r)
	if err != nil {
		return Page{}, s.wrapNetworkError(err)
	}
	defer response.Body.Close()
	var body strings.Builder
	body.Grow(int(min(max(response.ContentLength, 0), maxBodyBytes)))
	if _, err := io.Copy(&body, io.LimitReader(response.Body, maxBodyBytes+1)); err != nil {
		return Page{}, s.wrapNetworkError(err)
	}
	switch {
	case body.Len() > maxBodyBytes:
		return Page{}, perdure.Permanent(errors.New("the response body exceeds 32 MiB"))
	case response.StatusCode == http.StatusNotFound && r.Validated && !s.IsLinked() && !s.def.Pages.isSet():
		return Page{Total: -1}, nil // some APIs return 404 past the last page
	case response.StatusCode != http.StatusOK:
		return Page{}, s.throttle.enforceDeadline(classifyResponseError(response, body.String(), r.Validated))
	}
	s.throttle.reset()
	return s.parseResponse(response, body.String(), r)
}

func (s *Source) sendRequest(ctx context.Context, r Request) (*http.Response, error) {
	parsedURL, err := s.buildURL(r)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, parsedURL.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	for name, value := range s.def.Headers {
		request.Header.Set(name, strings.ReplaceAll(value, keyPlaceholder, s.key.plain))
	}
	return s.client.Do(request)
}

func (s *Source) parseResponse(response *http.Response, body string, r Request) (Page, error) {
	root, err := parseBody(body)
	if err != nil {
		return Page{}, err
	}
	page, err := s.def.readPage(root, r)
	if err != nil && !r.Validated && !s.builtIn { // probably an error in the source file
		return Page{}, perdure.Permanent(err)
	}
	if err != nil || !s.IsLinked() {
		return page, err
	}
	if page.Next, err = s.getNextLink(response, root); err != nil {
		page.LinkError = err.Error()
	} else if page.Next != "" {
		page.Last = r.Number + 1
	}
	return page, nil
}

// wrapNetworkError strips the URL, which contains the API key, from err.
func (s *Source) wrapNetworkError(err error) error {
	if errors.Is(err, errRedirect) {
		return perdure.Permanent(errRedirect)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return fmt.Errorf("the API cannot be reached: %.200s", s.key.redact(err.Error()))
}

// classifyResponseError returns a throttled, permanent or retryable error for a response other than 200. The message
// includes only the status code, because the rest of the response might contain the API key.
func classifyResponseError(response *http.Response, body string, validated bool) error {
	code := response.StatusCode
	if wait, ok := parseRetryAfter(response.Header); ok {
		return perdure.Throttled(wait)
	}
	if code == http.StatusTooManyRequests || strings.Contains(strings.ToLower(response.Status+body), rateLimitPhrase) {
		return perdure.Throttled(defaultRetryAfter)
	}
	status := fmt.Sprintf("the API returned %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		err := perdure.Mark(errors.New(status+"; check ApiKey"), ErrKeyRejected)
		if validated { // possibly the rate limit, behind a proxy that drops the reason phrase
			return err
		}
		return perdure.Permanent(err)
	case code < http.StatusInternalServerError && code != http.StatusRequestTimeout && !validated:
		return perdure.Permanent(errors.New(status + "; check its URL"))
	}
	return errors.New(status)
}

func parseRetryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, time.Second), true
	}
	until, err := http.ParseTime(value)
	now, dateErr := http.ParseTime(header.Get("Date")) // avoids clock skew with the API
	if dateErr != nil {
		now = time.Now()
	}
	return max(until.Sub(now), time.Second), err == nil
}
