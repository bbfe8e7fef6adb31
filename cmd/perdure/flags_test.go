package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestFlagOverridesEnvVar(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "store")
	cmd := newCommand(t, "serve", "--max-instance-id", "5")
	cmd.Dir = t.TempDir()
	cmd.Env = append(cmd.Env, "PERDURE_STORE="+store, "PERDURE_GRPC=127.0.0.1:0", "PERDURE_HTTP=127.0.0.1:0",
		"PERDURE_TOKEN=secret", "PERDURE_MAX_PAYLOAD=1KiB", "PERDURE_MAX_INSTANCE_ID=3")
	addr := testbed.Start(t, cmd).WaitForOutput(testbed.ServingPattern)[0]

	if len(listFileSizes(t, store)) == 0 {
		t.Error("the expected store directory is empty")
	}
	if _, err := perdure.Dial(t.Context(), addr); !errors.Is(err, perdure.ErrDenied) {
		t.Errorf("without the token: %v", err)
	}
	client := dialWithWorker(t, addr, perdure.Token("secret"))
	testbed.Must(t, runOrchestration(t, client, echo, "", perdure.ID("12345")))
	assertLimitExceeded(t, runOrchestration(t, client, echo, strings.Repeat("x", 2000), perdure.ID("big")), 1024)
}

// Docker Compose passes an unset variable to the container as an empty one.
func TestEmptyEnvVarKeepsDefault(t *testing.T) {
	t.Parallel()
	cmd := newCommand(t, "serve", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0")
	cmd.Dir = t.TempDir()
	for _, flag := range listServeFlags(t) {
		cmd.Env = append(cmd.Env, getEnvVarName(flag)+"=")
	}
	addr := testbed.Start(t, cmd).WaitForOutput(testbed.ServingPattern)[0]
	testbed.Must(t, runOrchestration(t, dialWithWorker(t, addr), echo, "hello"))
	if len(listFileSizes(t, filepath.Join(cmd.Dir, "perdure-data"))) == 0 {
		t.Error("the expected store directory is empty")
	}
}

func listServeFlags(t *testing.T) (flags []string) {
	help := testbed.Output(t, newCommand(t, "serve", "--help"))
	for _, match := range regexp.MustCompile(`(?m)^ +(--[a-z-]+)[= ]`).FindAllStringSubmatch(help, -1) {
		flags = append(flags, match[1])
	}
	if !slices.Contains(flags, "--store") {
		t.Fatalf("the help lists only %v", flags)
	}
	return flags
}

func getEnvVarName(flag string) string {
	return "PERDURE_" + strings.ToUpper(strings.ReplaceAll(flag[2:], "-", "_"))
}

func TestEveryFlagHasEnvVarAndDocs(t *testing.T) {
	t.Parallel()
	help := testbed.Output(t, newCommand(t, "serve", "--help"))
	var docs []byte
	pages, err := filepath.Glob("../../docs/*.md")
	testbed.Must(t, err)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		testbed.Must(t, err)
		docs = append(docs, text...)
	}
	for _, flag := range listServeFlags(t) {
		if !strings.Contains(help, "$"+getEnvVarName(flag)+")") {
			t.Errorf("%s has no variable %s", flag, getEnvVarName(flag))
		}
		if !strings.Contains(string(docs), "| `"+flag) {
			t.Errorf("the docs have no row for %s", flag)
		}
	}
}

func TestInvalidFlagValueIsRejected(t *testing.T) {
	t.Parallel()
	for flags, expected := range map[string]string{
		"--colour":                         "unknown flag --colour",
		"--grpc=4001":                      `--grpc: "4001" is not host:port`,
		"--http=127.0.0.1:99999":           "--http",
		"--store=mysql://localhost/db":     "the store must be a directory, or a URL",
		"--dedup-window=24":                `"24" is not a time`,
		"--dedup-window=0":                 "above zero",
		"--dedup-window=40000d":            "100 years",
		"--failed-signal-retention=0":      "--failed-signal-retention must be above zero",
		"--failed-signal-retention=40000d": "100 years",
		"--retain=soon":                    `"soon" is not a time`,
		"--retain=-1h":                     `"-1h" is not a time`,
		"--retain=running=1h":              `"running" is not completed, failed or terminated`,
		"--retain=failed=1h,failed=2h":     "repeats an earlier rule",
		"--retain=30d,failed=0":            `"failed=0" is ambiguous`,
		"--max-payload=big":                `"big" is not a size`,
		"--max-payload=0":                  "above zero",
		"--max-payload=1,5MiB":             `"1,5MiB" is not a size`,
		"--max-history=4GiB":               "below 2GiB",
		"--max-payload=65MiB":              "above the message limit",
		"--max-message=257MiB":             "at most",
		"--max-entity-id=0":                "--max-entity-id",
		"--max-instance-id=many":           "--max-instance-id",
		"--token=a,b":                      "commas",
		"--token-file=missing":             "token file",
		"--tls-cert=cert.pem":              "given together",
		"--tls-cert=none --tls-key=absent": "no such file",
	} {
		assertServeFails(t, strings.Fields(flags), expected)
	}
}

func TestRetentionRuleWithStatusOverridesDefault(t *testing.T) {
	const day = 24 * time.Hour
	for _, rules := range [][]string{{"1w", "Failed=90d"}, {" failed = 90d", "7d"}} {
		actual, err := parseRetention(rules)
		testbed.Must(t, err)
		testbed.AssertEqual(t, actual[protocol.OrchestrationStatus_FAILED], 90*day)
		testbed.AssertEqual(t, actual[protocol.OrchestrationStatus_COMPLETED], 7*day)
		testbed.AssertEqual(t, actual[protocol.OrchestrationStatus_TERMINATED], 7*day)
		testbed.AssertEqual(t, actual[protocol.OrchestrationStatus_RUNNING], 0)
	}
}
