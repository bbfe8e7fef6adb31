package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/counting"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/apps/internal/appkit"
)

const maxParallel = 256

// SourceFlags select the API to count.
type SourceFlags struct {
	Settings string `placeholder:"FILE" help:"A file with ApiBaseUrl, ApiKey and AzureWebJobsStorage under Values. Environment variables of those names take precedence. Default: local.settings.json, if it exists."`
	Source   string `placeholder:"FILE" help:"A source file, to count another paged JSON API than the listings feed."`
}

func (f SourceFlags) openSource() (*feed.Source, settings, error) {
	values, err := loadSettings(f.Settings)
	if err != nil {
		return nil, nil, err
	}
	var source *feed.Source
	switch key, baseURL := values.getValue("ApiKey"), values.getValue("ApiBaseUrl"); {
	case f.Source != "":
		source, err = feed.LoadSource(f.Source, key)
	case baseURL == "":
		err = errors.New(
			"ApiBaseUrl is not set: put it in the settings file or the environment, or try `agentcount demo`",
		)
	default:
		source, err = feed.NewListingsSource(baseURL, key)
	}
	return source, values, err
}

// CountingFlags configure the request rate, concurrency and filter.
type CountingFlags struct {
	Rate     rate `default:"${rate=100/m}" placeholder:"N/TIME" help:"The request rate limit for all processes together, such as 5/s or 30/10s (default: ${default})."`
	Parallel int  `default:"16" placeholder:"N" help:"The maximum number of concurrent page requests per search (default: ${default})."`
	SkipSold bool `help:"Exclude sold listings from the agents' counts, in new processes."`
}

// startWorker embeds an engine or connects to a server, and starts a worker for source.
func (f CountingFlags) startWorker(
	ctx context.Context,
	backend appkit.Backend,
	source *feed.Source,
) (service counting.Service, stop func(), err error) {
	if f.Parallel < 1 || f.Parallel > maxParallel {
		return service, nil, fmt.Errorf("--parallel must be from 1 to %d, got %d", maxParallel, f.Parallel)
	}
	service.Plan = counting.Plan{
		Source:    source.Name,
		HasGarden: source.HasGarden(),
		Linked:    source.IsLinked(),
		SkipSold:  f.SkipSold,
		Parallel:  f.Parallel,
	}
	app := counting.NewApp(counting.Config{
		Plan:  service.Plan,
		Fetch: source.Fetch,
		Rate:  perdure.NewRateLimit("agentcount", f.Rate.count, f.Rate.window),
		Log:   slog.Default(),
	})
	// A cancelled request is retried, so the drain timeout can be short.
	service.Client, stop, err = backend.StartWorker(ctx, app, perdure.DrainTimeout(time.Second))
	return service, stop, err
}

type rate struct {
	count  int
	window time.Duration
}

func (r *rate) UnmarshalText(text []byte) error {
	count, windowText, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), "/")
	units := map[string]string{
		"s":      "1s",
		"sec":    "1s",
		"second": "1s",
		"m":      "1m",
		"min":    "1m",
		"minute": "1m",
		"h":      "1h",
		"hour":   "1h",
	}
	var countErr, windowErr error
	r.count, countErr = strconv.Atoi(count)
	r.window, windowErr = time.ParseDuration(cmp.Or(units[windowText], windowText))
	if countErr != nil || windowErr != nil || r.count < 1 || r.window <= 0 {
		return fmt.Errorf("%q is not a rate such as 100/m, 5/s or 30/10s", text)
	}
	return nil
}
