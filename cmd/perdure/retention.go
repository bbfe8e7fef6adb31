package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/cli"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// parseRetention parses the rules of --retain. A rule with a status overrides a rule without one, in either order.
func parseRetention(rules []string) (map[protocol.OrchestrationStatus]time.Duration, error) {
	retentionByStatus := map[string]time.Duration{}
	for _, rule := range rules {
		name, text, hasStatus := strings.Cut(rule, "=")
		if !hasStatus {
			name, text = "", rule
		}
		name = strings.ToUpper(strings.TrimSpace(name))
		if hasStatus && !protocol.OrchestrationStatus(protocol.OrchestrationStatus_value[name]).IsTerminal() {
			return nil, fmt.Errorf("%q is not completed, failed or terminated", strings.ToLower(name))
		}
		var retention cli.Duration
		if err := retention.UnmarshalText([]byte(text)); err != nil {
			return nil, err
		}
		if retention == 0 {
			return nil, fmt.Errorf("%q is ambiguous: use a duration above zero, or omit the rule to keep the runs", rule)
		}
		if _, isDuplicate := retentionByStatus[name]; isDuplicate {
			return nil, fmt.Errorf("%q repeats an earlier rule", rule)
		}
		retentionByStatus[name] = time.Duration(retention)
	}
	retain := map[protocol.OrchestrationStatus]time.Duration{}
	for name, number := range protocol.OrchestrationStatus_value {
		retention, ok := retentionByStatus[name]
		if !ok {
			retention, ok = retentionByStatus[""]
		}
		if status := protocol.OrchestrationStatus(number); ok && status.IsTerminal() {
			retain[status] = retention
		}
	}
	return retain, nil
}
