package main

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/perdure-dev/perdure/apps/pullgate/as4"
	"github.com/perdure-dev/perdure/cache"
)

// redisGather is the batching window for Redis commands. A gate has many concurrent polls, and the delay is negligible.
const redisGather = 20 * time.Microsecond

type gate struct {
	partners *partnerRegistry
	cache    *cache.Cache
	flagTTL  time.Duration
	proxy    *httputil.ReverseProxy
	metrics  *metrics
	log      *slog.Logger
}

func newGate(
	backend *url.URL,
	registry *partnerRegistry,
	c *cache.Cache,
	flagTTL time.Duration,
	log *slog.Logger,
) *gate {
	g := &gate{partners: registry, cache: c, flagTTL: flagTTL, metrics: newMetrics(c), log: log}
	g.proxy = g.newProxy(backend)
	return g
}

// newPublicHandler returns the handler for partners' requests.
func (g *gate) newPublicHandler() http.Handler {
	return g.cache.Middleware(g.routeRequest)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.metrics.passed.Inc()
		g.proxy.ServeHTTP(w, r)
	}))
}

// routeRequest returns a handler for a plain pull from an authenticated partner, and nil for any other request, which
// is then forwarded.
func (g *gate) routeRequest(c *cache.Cache, r *http.Request, body []byte) (http.Handler, error) {
	if r.Method != http.MethodPost || r.Header.Get("Content-Encoding") != "" {
		return nil, nil
	}
	contentType := r.Header.Get("Content-Type")
	pull, isPlain := as4.ReadPull(contentType, body)
	if !isPlain || r.Header.Get("Authorization") != "" { // only the backend can verify that header
		// A digest does not cover its message, so record the nonces to prevent a replay in a plain pull.
		_, nonces := g.partners.authenticate(r, as4.ReadTokens(contentType, body))
		recordNonces(r.Context(), c, nonces)()
		return nil, nil
	}
	organisation, nonces := g.partners.authenticate(r, pull.Tokens)
	if organisation == "" {
		return nil, nil
	}
	waitAllNew := recordNonces(r.Context(), c, nonces)
	ch := channel{Organisation: organisation, Path: r.URL.RequestURI(), MPC: pull.Channel}
	empty, generation, err := lookUpEmptyFlag(r.Context(), c, ch)
	if !waitAllNew() || err != nil {
		return nil, err
	}
	if !empty {
		return g.newPollHandler(ch, generation), nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		g.metrics.answered.Inc()
		as4.WriteEmptyChannelWarning(w, pull)
	}), nil
}

// newPollHandler forwards a pull. If the channel is empty, it sets the flag before the partner receives the response.
func (g *gate) newPollHandler(ch channel, generation string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.metrics.polled.Inc()
		// The TTL starts before the request, so that a slow response cannot extend the delay of a message whose
		// invalidation is missing.
		expiry := time.Now().Add(g.flagTTL)
		proxy := *g.proxy
		proxy.ModifyResponse = func(response *http.Response) error {
			empty, err := isEmptyChannelResponse(response)
			if empty {
				setEmptyFlag(r.Context(), g.cache, ch, generation, expiry)
			}
			return err
		}
		proxy.ServeHTTP(w, r)
	})
}
