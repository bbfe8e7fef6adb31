// Command bench runs one workload against one durable execution engine and
// prints one JSON line. It starts the engine itself, in a fresh directory under
// $TMPDIR and on free loopback ports, checks the results, and stops it.
//
// The workflow code runs in this process, beside the load generator. Linux only.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// peers maps a -peer name to the function that starts it and waits until it is ready.
var peers = map[string]func(context.Context, *env) (peer, error){
	"perdure":     startPerdure,
	"restate":     startRestate,
	"temporal":    startTemporal,
	"dbos":        startDBOS,
	"durabletask": startDurableTask,
	"goworkflows": startGoWorkflows,
	"machine":     startMachine,
}

type config struct {
	peer, workload, opts string
	concurrency, maxOps  int
	duration, warmup     time.Duration
	timeout, every       time.Duration

	restateBin, temporalBin, pgBinDir string
}

type result struct {
	Peer        string  `json:"peer"`
	Workload    string  `json:"workload"`
	Concurrency int     `json:"concurrency"`
	OpsPerS     float64 `json:"ops_per_s"`
	P50MS       float64 `json:"p50_ms"`
	P99MS       float64 `json:"p99_ms"`

	Opts     string  `json:"opts,omitempty"`
	Ops      int     `json:"ops"`
	AcksPerS float64 `json:"acks_per_s,omitempty"` // hot: sends acknowledged, applied or not
	ReadyMS  float64 `json:"ready_ms"`             // first start, on an empty directory
	// Server figures cover the child processes; driver figures cover this
	// process, which for an embedded engine includes the engine.
	ServerIdleMB   float64 `json:"server_idle_mb,omitempty"`
	ServerPeakMB   float64 `json:"server_peak_mb,omitempty"`
	DriverIdleMB   float64 `json:"driver_idle_mb"`
	DriverPeakMB   float64 `json:"driver_peak_mb"`
	ServerCPUMS    float64 `json:"server_cpu_ms_per_op,omitempty"`
	NodesCPUMS     float64 `json:"nodes_cpu_ms_per_op,omitempty"` // on PostgreSQL, the two parts of the server's
	DatabaseCPUMS  float64 `json:"database_cpu_ms_per_op,omitempty"`
	DriverCPUMS    float64 `json:"driver_cpu_ms_per_op"`
	OtherCPU       float64 `json:"other_cpu_cores"` // used by anything else while timing: noise
	DiskBytesPerOp int64   `json:"disk_bytes_per_op,omitempty"`
	databaseSize
}

func main() {
	var c config
	flag.StringVar(&c.peer, "peer", "", "one of: "+joinNames(peers))
	flag.StringVar(&c.workload, "workload", "sequence", "one of: "+joinNames(workloads))
	flag.StringVar(&c.opts, "opt", "", "peer settings as key=value,... (see the peer's file)")
	flag.IntVar(&c.concurrency, "c", 1, "closed-loop clients")
	flag.IntVar(&c.maxOps, "n", 0, "stop after this many operations (0: the workload's default)")
	flag.DurationVar(&c.duration, "d", 10*time.Second, "how long to issue operations")
	flag.DurationVar(&c.warmup, "warmup", 2*time.Second, "warm-up time")
	flag.DurationVar(&c.timeout, "timeout", 0, "give up after this long in all (0: 140s more than -d)")
	flag.DurationVar(&c.every, "every", 0, "also print the rate, memory and size on disk for each interval of this length")
	flag.StringVar(&c.restateBin, "restate", os.Getenv("PEERBENCH_RESTATE"), "restate-server binary ($PEERBENCH_RESTATE)")
	flag.StringVar(&c.temporalBin, "temporal", os.Getenv("PEERBENCH_TEMPORAL"), "temporal binary ($PEERBENCH_TEMPORAL)")
	flag.StringVar(&c.pgBinDir, "pgbin", os.Getenv("PEERBENCH_PGBIN"), "directory holding initdb and postgres ($PEERBENCH_PGBIN)")
	grpcAddr := flag.String("serve-grpc", "", "internal: be the server of the grpc workload")
	flag.Parse()

	var err error
	if *grpcAddr != "" {
		err = serveGRPC(*grpcAddr)
	} else {
		err = run(c)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %s %s: %v\n", c.peer, c.workload, err)
		os.Exit(1)
	}
}

func run(c config) error {
	start, build := peers[c.peer], workloads[c.workload]
	if start == nil || build == nil || c.concurrency < 1 {
		return fmt.Errorf("need -peer (%s), -workload (%s) and -c >= 1", joinNames(peers), joinNames(workloads))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.timeout, c.duration+140*time.Second))
	defer cancel()

	e, err := newEnv(c)
	if err != nil {
		return err
	}
	defer e.close()
	e.startedAt = time.Now()
	p, err := start(ctx, e)
	if err != nil {
		return fmt.Errorf("start: %w%s", err, e.logTail())
	}
	r := result{Peer: c.peer, Workload: c.workload, Concurrency: c.concurrency, Opts: c.opts, ReadyMS: toMilliseconds(time.Since(e.startedAt))}
	if len(e.opts) > 0 {
		return fmt.Errorf("unknown -opt: %s", joinNames(e.opts))
	}
	w, err := build(p)
	if err != nil {
		return err
	}
	time.Sleep(time.Second)
	r.ServerIdleMB, r.DriverIdleMB = e.memoryMB()
	emptyBytes := e.diskBytes()

	total, err := measure(ctx, e, w, &r)
	if err != nil {
		return fmt.Errorf("%w%s", err, e.logTail())
	}
	if r.databaseSize, err = e.databaseSize(ctx); err != nil {
		return err
	}
	if c.workload == "sequence" { // growth of the data directory after a clean stop
		e.stop(syscall.SIGINT)
		r.DiskBytesPerOp = (e.diskBytes() - emptyBytes) / int64(total)
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func joinNames[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }
func toMilliseconds(d time.Duration) float64 { return round(d.Seconds() * 1000) }
func round(x float64) float64                { return math.Round(x*1000) / 1000 }
