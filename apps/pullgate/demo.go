package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/apps/pullgate/as4"
	"github.com/perdure-dev/perdure/cache"
)

type demoCommand struct {
	// No environment variables: PULLGATE_REDIS would point at a production gate's Redis.
	Redis  string `env:"-" placeholder:"URL" help:"Keep the flags in this Redis, not in the process."`
	Rounds int    `env:"-" default:"200" help:"How often each partner polls."`
}

// roundsPerMessage is the number of rounds between two messages.
const roundsPerMessage = 30

// demo is a fake backend behind a real gate, both on loopback.
type demo struct {
	backend             *fakeGateway
	publicURL, adminURL string
}

func (c *demoCommand) Run(ctx context.Context) error {
	if c.Rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	var partnerList []partner
	for _, name := range []string{"demo-bakery", "demo-brewery", "demo-dairy"} {
		partnerList = append(partnerList, partner{Organisation: name, Username: name, Password: rand.Text()})
	}
	registry, err := indexPartners(partnerList)
	if err != nil {
		return err
	}
	store, err := cache.Open(cache.Config{URL: c.Redis})
	if err != nil {
		return fmt.Errorf("--redis: %w", err)
	}
	defer store.Close()

	backend := &fakeGateway{partners: registry, pendingCounts: map[string]int{}}
	backendServer := httptest.NewServer(backend)
	defer backendServer.Close()
	g := newGate(&url.URL{Scheme: "http", Host: backendServer.Listener.Addr().String()}, registry, store, time.Minute,
		slog.Default())
	public := httptest.NewServer(g.newPublicHandler())
	admin := httptest.NewServer(g.newAdminHandler())
	defer public.Close()
	defer admin.Close()
	return demo{backend: backend, publicURL: public.URL, adminURL: admin.URL}.runRounds(ctx, partnerList, c.Rounds)
}

func (d demo) runRounds(ctx context.Context, partnerList []partner, rounds int) error {
	fmt.Printf("%d partners poll %d times each, through the gate.\n\n", len(partnerList), rounds)
	sent := 0
	received := 0
	for round := 1; round <= rounds; round++ {
		if round%roundsPerMessage == 0 {
			recipient := partnerList[sent%len(partnerList)].Organisation
			d.backend.enqueueMessage(recipient)
			if _, err := postSOAP(ctx, d.adminURL+"/invalidate?organisation="+recipient, ""); err != nil {
				return err
			}
			sent++
			fmt.Printf("round %3d  the backend announces a message for %s\n", round, recipient)
		}
		for _, p := range partnerList {
			response, err := postSOAP(ctx, d.publicURL, buildDemoPull(p))
			if err != nil {
				return err
			}
			if !as4.IsEmptyChannelWarning(soapContentType, response) {
				received++
				fmt.Printf("round %3d  %s pulls it\n", round, p.Organisation)
			}
		}
	}
	polls := rounds * len(partnerList)
	backendPolls := d.backend.getPollCount()
	fmt.Printf("\n%d of %d messages delivered.\n", received, sent)
	fmt.Printf("%d of %d polls reached the backend: %.1f%% saved.\n",
		backendPolls, polls, 100*float64(polls-backendPolls)/float64(polls))
	return nil
}

func postSOAP(ctx context.Context, targetURL, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, targetURL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", soapContentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(text)))
	}
	return text, err
}
