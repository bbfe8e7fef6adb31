package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
)

const maxTorino = 10

// Threat is the input of the Torino estimate.
type Threat struct {
	ID          string  `json:"id"`
	Megatons    float64 `json:"kinetic_energy_megaton_tnt"`
	Probability float64 `json:"impact_probability"`
}

type estimator interface {
	estimateEnergy(context.Context, Event) (megatons float64, err error)
	estimateProbability(context.Context, Event) (float64, error)
	estimateTorino(context.Context, Threat) (int, error)
}

// localEstimator uses illustrative formulas, which are neither physically accurate nor the real Torino scale.
type localEstimator struct{}

func (localEstimator) estimateEnergy(_ context.Context, e Event) (float64, error) {
	const density, joulesPerMegaton = 2000, 4.2e15
	radius := e.Diameter * 1000 / 2
	speed := e.Velocity * 1000
	mass := 1.25 * math.Pi * radius * radius * radius * density
	return mass * speed * speed / 2 / joulesPerMegaton, nil
}

func (localEstimator) estimateProbability(_ context.Context, e Event) (float64, error) {
	return 0.01 + math.Abs(e.Distance-5)*0.98/4.1, nil
}

func (localEstimator) estimateTorino(_ context.Context, t Threat) (int, error) {
	return int(min(max(math.RoundToEven(math.Log10(t.Megatons)*t.Probability), 0), maxTorino)), nil
}

type remoteEstimator struct {
	baseURL *url.URL
	key     string
}

func (api remoteEstimator) estimateEnergy(ctx context.Context, e Event) (float64, error) {
	return api.requestEstimate(ctx, "kineticenergy", e, "kinetic_energy_megaton_tnt")
}

func (api remoteEstimator) estimateProbability(ctx context.Context, e Event) (float64, error) {
	return api.requestEstimate(ctx, "impactprobability", e, "impact_probability")
}

func (api remoteEstimator) estimateTorino(ctx context.Context, t Threat) (int, error) {
	level, err := api.requestEstimate(ctx, "torinoimpact", t, "torino_impact")
	if err == nil && (level < 0 || level > maxTorino || level != math.Trunc(level)) {
		return 0, fmt.Errorf("estimate/torinoimpact returned %g, expected an integer from 0 to 10", level)
	}
	return int(level), err
}

// requestEstimate returns an error if the response lacks field. Defaulting to 0 would classify a dangerous object as
// harmless.
func (api remoteEstimator) requestEstimate(
	ctx context.Context,
	name string,
	payload any,
	field string,
) (float64, error) {
	header := http.Header{}
	if api.key != "" {
		header.Set("Ocp-Apim-Subscription-Key", api.key)
	}
	body, err := postJSON(ctx, api.baseURL.JoinPath("estimate", name), header, payload)
	if err != nil {
		return 0, fmt.Errorf("estimate/%s: %w", name, err)
	}
	var result map[string]any
	err = json.Unmarshal(body, &result)
	value, ok := result[field].(float64)
	if err != nil || !ok {
		return 0, fmt.Errorf("estimate/%s returned no JSON object with the numeric field %s", name, field)
	}
	return value, nil
}
