package trigger

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// Option changes a default of a trigger.
type Option func(*config)

type config struct {
	name          string
	log           *slog.Logger
	lookupSetting func(name string) string
	parallel      int
}

// Logger receives rejections and outages. The default is [slog.Default].
func Logger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// Settings sets the lookup function for the setting that disables a trigger, which is read once at start-up. The
// default is [os.Getenv].
func Settings(lookup func(name string) string) Option {
	return func(c *config) { c.lookupSetting = lookup }
}

// Parallel bounds the messages that [Consume] handles at once. The default is 32. With 1 they are handled in
// the order in which the broker delivers them.
func Parallel(n int) Option { return func(c *config) { c.parallel = max(n, 1) } }

func newConfig(name string, options []Option) config {
	c := config{name: name, log: slog.Default(), lookupSetting: os.Getenv, parallel: 32}
	for _, option := range options {
		option(&c)
	}
	c.log = c.log.With("trigger", name)
	return c
}

var invalidVariableChars = regexp.MustCompile(`[^A-Z0-9]`)

// isDisabled returns an error for a value that is not a boolean, because either default could be wrong.
func (c config) isDisabled() (bool, error) {
	variable := "PERDURE_TRIGGER_" + invalidVariableChars.ReplaceAllString(strings.ToUpper(c.name), "_") + "_DISABLED"
	for _, setting := range []string{variable, "AzureWebJobs." + c.name + ".Disabled"} {
		value := strings.TrimSpace(c.lookupSetting(setting))
		if value == "" {
			continue
		}
		disabled, err := strconv.ParseBool(value)
		if err != nil {
			return false, fmt.Errorf("%s is %q; it must be true or false", setting, value)
		}
		if disabled {
			c.log.Info("trigger disabled", "setting", setting)
			return true, nil
		}
	}
	return false, nil
}
