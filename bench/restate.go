package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"
)

// Restate, one node. Its log is fsynced before it acknowledges. Settings:
//
//	partitions=N      default 1, the fastest on two cores; as shipped, 24
//	steps=run|call    restate.Run inside the handler (default), or a call to a service
//	ingress=h1|h2     the load generator's HTTP version
type restatePeer struct {
	ingress string
	http    *http.Client
}

const restateConfig = `base-dir = %q
node-name = "bench"
listen-mode = "tcp"
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
bind-address = %q
advertised-address = "http://%[2]s/"
disable-telemetry = true
log-filter = "warn"
default-num-partitions = %s
[admin]
bind-address = %q
[ingress]
bind-address = %q
`

func startRestate(ctx context.Context, e *env) (peer, error) {
	addrs, err := findFreeAddresses(3)
	if err != nil {
		return nil, err
	}
	node, admin, ingress := addrs[0], addrs[1], addrs[2]
	conf := filepath.Join(e.dir, "restate.toml")
	text := fmt.Appendf(nil, restateConfig, e.data, node, e.opt("partitions", "1"), admin, ingress)
	if err := os.WriteFile(conf, text, 0o600); err != nil {
		return nil, err
	}
	if err := e.startServer(e.command(e.restateBin, "--no-logo", "-c", conf)); err != nil {
		return nil, err
	}

	handler, err := restateServices(e.opt("steps", "run") == "call").Handler()
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	go func() { _ = (&http.Server{Handler: handler, Protocols: &h2c}).Serve(l) }()

	transport := &http.Transport{MaxIdleConnsPerHost: 1024}
	if e.opt("ingress", "h1") == "h2" {
		transport.Protocols = &h2c
	}
	p := &restatePeer{ingress: "http://" + ingress, http: &http.Client{Transport: transport}}
	err = poll(ctx, 10*time.Millisecond, func() error {
		return p.post(ctx, "http://"+admin+"/deployments", map[string]string{"uri": "http://" + l.Addr().String()}, nil)
	})
	if err != nil {
		return nil, err
	}
	return p, poll(ctx, 10*time.Millisecond, func() error { _, err := p.get(ctx, "ready"); return err })
}

type restateMove struct {
	Other string
	Delta int
}

func restateServices(call bool) *server.Restate {
	inc := func(x int) func(restate.RunContext) (int, error) {
		return func(restate.RunContext) (int, error) { return x + 1, nil }
	}
	run := func(ctx restate.WorkflowContext, p plan) (sum int, err error) {
		var pending []func() (int, restate.TerminalError)
		for range p.N {
			switch {
			case p.Parallel && call:
				pending = append(pending, restate.Service[int](ctx, "Step", "inc").RequestFuture(0).Response)
			case p.Parallel:
				pending = append(pending, restate.RunAsync(ctx, inc(0)).Result)
			case call:
				sum, err = restate.Service[int](ctx, "Step", "inc").Request(sum)
			default:
				sum, err = restate.Run(ctx, inc(sum))
			}
			if err != nil {
				return 0, err
			}
		}
		for _, wait := range pending {
			n, err := wait()
			if err != nil {
				return 0, err
			}
			sum += n
		}
		return sum, nil
	}
	add := func(ctx restate.ObjectContext, delta int) (int, error) {
		n, err := restate.Get[int](ctx, "n")
		if err != nil {
			return 0, err
		}
		restate.Set(ctx, "n", n+delta)
		return n + delta, nil
	}
	// move runs on the lower key and keeps that lock while it calls the higher.
	move := func(ctx restate.ObjectContext, m restateMove) (int, error) {
		if _, err := restate.Object[int](ctx, "Entity", m.Other, "add").Request(-m.Delta); err != nil {
			return 0, err
		}
		return add(ctx, m.Delta)
	}
	get := func(ctx restate.ObjectSharedContext, _ restate.Void) (int, error) {
		return restate.Get[int](ctx, "n")
	}
	return server.NewRestate().WithLogger(errorLog.Handler(), true).
		Bind(restate.NewWorkflow("Steps").Handler("run", restate.NewWorkflowHandler(run))).
		Bind(restate.NewService("Step").Handler("inc", restate.NewServiceHandler(
			func(_ restate.Context, x int) (int, error) { return x + 1, nil }))).
		Bind(restate.NewObject("Entity").
			Handler("add", restate.NewObjectHandler(add)).
			Handler("move", restate.NewObjectHandler(move)).
			Handler("get", restate.NewObjectSharedHandler(get)))
}

func (p *restatePeer) post(ctx context.Context, url string, in, out any) error {
	var body []byte
	if in != nil {
		body, _ = json.Marshal(in)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := p.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %s: %s", url, resp.Status, body)
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(body, out)
}

func (p *restatePeer) run(ctx context.Context, id string, pl plan) (n int, err error) {
	err = p.post(ctx, p.ingress+"/Steps/"+id+"/run", pl, &n)
	return n, err
}

func (p *restatePeer) add(ctx context.Context, key string) error {
	return p.post(ctx, p.ingress+"/Entity/"+key+"/add", 1, nil)
}

func (p *restatePeer) send(ctx context.Context, key string) error {
	return p.post(ctx, p.ingress+"/Entity/"+key+"/add/send", 1, nil)
}

func (p *restatePeer) get(ctx context.Context, key string) (n int, err error) {
	err = p.post(ctx, p.ingress+"/Entity/"+key+"/get", nil, &n)
	return n, err
}

func (p *restatePeer) transfer(ctx context.Context, from, to string) error {
	first, m := from, restateMove{to, -1}
	if to < from {
		first, m = to, restateMove{from, 1}
	}
	return p.post(ctx, p.ingress+"/Entity/"+first+"/move", m, nil)
}
