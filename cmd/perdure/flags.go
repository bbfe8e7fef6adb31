package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/perdure-dev/perdure/internal/cli"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/node"
)

type serveCommand struct {
	Store       string       `default:"./perdure-data" placeholder:"DIR|URL" help:"The store's directory, or a postgres:// URL that any number of nodes can share. It is created if it does not exist. Default: ${default}"`
	GRPC        string       `name:"grpc" default:"localhost:4001" placeholder:"ADDR" help:"Where clients and workers connect. Default: ${default}"`
	HTTP        string       `name:"http" default:"localhost:8082" placeholder:"ADDR" help:"Where the HTTP API, the dashboard, /metrics and /healthz are served. Default: ${default}"`
	DedupWindow cli.Duration `default:"24h" placeholder:"TIME" help:"How long a repeated request id applies only once. Default: ${default}"`
	Retain      []string     `placeholder:"[STATUS=]TIME" help:"Purge finished runs after a time, such as 30d or completed=7d,failed=90d. Default: keep everything"`

	FailedSignalRetention cli.Duration `default:"14d" placeholder:"TIME" help:"How long a failed signal is kept, to be retried or discarded. Default: ${default}"`

	Advertise  string `group:"Cluster" placeholder:"HOST[:PORT]" help:"Where other nodes reach this one's gRPC port. Default: the address of --grpc"`
	Partitions int    `group:"Cluster" placeholder:"N" help:"The partition count of a new PostgreSQL store, which limits how many nodes can share its work. Default: 64"`

	Token           string `group:"Security" placeholder:"TOKEN" help:"A bearer token that every call must carry. Prefer the variable: other users can see a flag."`
	TokenFile       string `group:"Security" placeholder:"FILE" help:"Tokens of at least 16 characters, one per line, each optionally followed by hub=NAME and read-only."`
	TLSCert         string `group:"Security" name:"tls-cert" placeholder:"FILE" help:"A PEM certificate chain, to serve both ports with TLS."`
	TLSKey          string `group:"Security" name:"tls-key" placeholder:"FILE" help:"The certificate's PEM private key."`
	InsecureNoToken bool   `group:"Security" help:"Listen on a non-loopback address without a token: anyone who reaches the port has full access."`

	MaxPayload    byteSize `group:"Limits" default:"4MiB" placeholder:"SIZE" help:"An input, output, event or entity state. Default: ${default}"`
	MaxMessage    byteSize `group:"Limits" default:"64MiB" placeholder:"SIZE" help:"One message from a client or worker. Default: ${default}"`
	MaxHistory    byteSize `group:"Limits" default:"64MiB" placeholder:"SIZE" help:"The history of one execution. Default: ${default}"`
	MaxInstanceID int      `group:"Limits" name:"max-instance-id" default:"256" placeholder:"CHARS" help:"The id of a run. Default: ${default}"`
	MaxEntityID   int      `group:"Limits" name:"max-entity-id" default:"100" placeholder:"CHARS" help:"The id of an entity, @name@key. Default: ${default}"`

	logFlags
}

// byteSize is a flag value such as 4MiB. It is positive and below 2 GiB.
type byteSize int32

func (s *byteSize) UnmarshalText(text []byte) error {
	parsed, err := humanize.ParseBytes(string(text))
	// ParseBytes drops commas, and would parse 1,5MiB as 15MiB.
	if err != nil || parsed == 0 || parsed > math.MaxInt32 || slices.Contains(text, ',') {
		return fmt.Errorf("%q is not a size such as 512KiB or 4MiB, above zero and below 2GiB", text)
	}
	*s = byteSize(parsed)
	return nil
}

func (c *serveCommand) getStore() boot.Store {
	return boot.Store{Location: c.Store, Partitions: c.Partitions}
}

func (c *serveCommand) buildNodeConfig(log *slog.Logger) (node.Config, error) {
	_, _, err := cluster.ParseAdvertised(c.Advertise)
	if err := cmp.Or(c.getStore().Check(), err); err != nil {
		return node.Config{}, err
	}
	if c.DedupWindow == 0 || c.MaxInstanceID <= 0 || c.MaxEntityID <= 0 {
		return node.Config{}, errors.New("--dedup-window, --max-instance-id and --max-entity-id must be above zero")
	}
	if c.FailedSignalRetention == 0 {
		return node.Config{}, errors.New("--failed-signal-retention must be above zero")
	}
	retain, err := parseRetention(c.Retain)
	if err != nil {
		return node.Config{}, fmt.Errorf("--retain: %w", err)
	}
	config := node.Config{
		DedupWindow:           time.Duration(c.DedupWindow),
		FailedSignalRetention: time.Duration(c.FailedSignalRetention),
		Retain:                retain,
		Log:                   log,
		Limits: protocol.Limits{
			PayloadBytes:    int(c.MaxPayload),
			MessageBytes:    int(c.MaxMessage),
			HistoryBytes:    int(c.MaxHistory),
			InstanceIDChars: c.MaxInstanceID,
			EntityIDChars:   c.MaxEntityID,
		},
	}
	return config, config.Check()
}
