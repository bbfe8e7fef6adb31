package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"golang.org/x/text/encoding/unicode"

	"github.com/perdure-dev/perdure"
)

const maxResponseBytes = 1 << 20

var httpClient = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns = maxActivities
	transport.MaxIdleConnsPerHost = maxActivities
	// A redirect could leak the key to another host, or turn a POST into a GET that appears to succeed.
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}()

// parseURL omits text from its error, because a webhook URL is often a secret.
func parseURL(flag, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("%s must be an http or https URL", flag)
	}
	return u, nil
}

// postJSON posts value as JSON to target and returns the response body. Its errors omit the URL, because they are
// stored in histories and logs.
func postJSON(ctx context.Context, target *url.URL, header http.Header, value any) (responseBody []byte, err error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the wrapping *url.Error contains the URL
	}
	defer response.Body.Close()
	responseBody, err = io.ReadAll(unicode.UTF8BOM.NewDecoder().Reader(io.LimitReader(response.Body, maxResponseBytes)))

	status := response.StatusCode
	statusErr := fmt.Errorf("unexpected status %d %s", status, http.StatusText(status))
	switch {
	case status < 300:
		return responseBody, err
	case status >= 500,
		status == http.StatusRequestTimeout,
		status == http.StatusConflict,
		status == http.StatusTooManyRequests:
		return nil, statusErr
	default:
		return nil, perdure.Permanent(statusErr)
	}
}
