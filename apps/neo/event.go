package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// maxMeasurement far exceeds any real object, and keeps the energy finite.
const maxMeasurement = 1e6

// Event is the detection of a near-Earth object.
type Event struct {
	ID       string    `json:"id"` // a GUID in canonical form, so that duplicates compare equal
	Date     time.Time `json:"date"`
	Distance float64   `json:"distance"` // AU
	Velocity float64   `json:"velocity"` // km/s
	Diameter float64   `json:"diameter"` // km
}

// Impact holds the estimates for an event.
type Impact struct {
	Megatons    float64 `json:"kinetic_energy_megaton_tnt"`
	Probability float64 `json:"impact_probability"`
	Torino      int     `json:"torino_impact"`
}

// ProcessedEvent is the input of the Store and Notify activities.
type ProcessedEvent struct {
	Event  Event  `json:"event"`
	Impact Impact `json:"impact"`
}

// UnmarshalJSON requires and validates every field, and joins the errors of all invalid fields.
func (e *Event) UnmarshalJSON(data []byte) error {
	var raw struct {
		ID       string   `json:"id"`
		Date     string   `json:"date"`
		Distance *float64 `json:"distance"`
		Velocity *float64 `json:"velocity"`
		Diameter *float64 `json:"diameter"`
	}
	if err := json.Unmarshal(data, &raw); err != nil {
		if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(typeErr.Field, "an event"), typeErr.Value)
		}
		return err
	}
	var fieldErrors [5]error
	e.ID, fieldErrors[0] = parseEventID(raw.ID)
	e.Date, fieldErrors[1] = parseEventDate(raw.Date)
	e.Distance, fieldErrors[2] = validateMeasurement("distance", raw.Distance)
	e.Velocity, fieldErrors[3] = validateMeasurement("velocity", raw.Velocity)
	e.Diameter, fieldErrors[4] = validateMeasurement("diameter", raw.Diameter)
	return errors.Join(fieldErrors[:]...)
}

func parseEventID(text string) (string, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return "", fmt.Errorf("id must be a GUID, not %.60q", text)
	}
	return id.String(), nil
}

// parseEventDate parses text and converts it to UTC. A time without an offset, as .NET often writes, is treated as UTC.
func parseEventDate(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateOnly} {
		date, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)) // SQL timestamps have a space
		if date = date.UTC(); err == nil && date.Year() >= 0 && date.Year() <= 9999 {
			return date, nil
		}
	}
	return time.Time{}, fmt.Errorf("date must be an ISO time such as 2030-04-23T18:25:43Z, not %.60q", text)
}

func validateMeasurement(name string, value *float64) (float64, error) {
	if value == nil {
		return 0, fmt.Errorf("%s is missing", name)
	}
	if *value < 0 || *value > maxMeasurement {
		return 0, fmt.Errorf("%s must be from 0 to a million, not %g", name, *value)
	}
	return *value, nil
}
