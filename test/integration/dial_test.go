package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestDialAcceptsEveryEndpointFormat(t *testing.T) {
	h := newHarness(t, testbed.New(t, testbed.Stream, node.Config{}), time.Minute)
	addr := h.Fixture.Addr
	h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("r"))
	for endpoint, sameHub := range map[string]bool{
		addr:                   true,
		"http://" + addr + "/": true,
		"Endpoint=http://" + addr + ";Authentication=None;TaskHub=default": true,
		"taskhub=other; endpoint=" + addr + ";":                            false,
	} {
		_, found, err := testbed.Dial(t, endpoint).Instance(h.Ctx, "r")
		testbed.NewResult(found, err).AssertValue(t, sameHub)
	}
	testbed.NewResult(perdure.Dial(h.Ctx, "Endpoint=http://"+addr+";Authentication=DefaultAzure")).
		AssertErrorIs(t, perdure.ErrInvalid, "TokenSource")
	testbed.NewResult(perdure.Dial(h.Ctx, "TaskHub=default")).AssertErrorIs(t, perdure.ErrInvalid, "no Endpoint")
}

func TestDialFailsImmediatelyWithoutServer(t *testing.T) {
	listener := listenOnLoopback(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	testbed.NewResult(perdure.Dial(t.Context(), listener.Addr().String())).
		AssertError(t, "connecting to "+listener.Addr().String())
}

func TestDurableTaskServerReceivesHubAndFreshToken(t *testing.T) {
	s := newMockServer(t)
	var expired atomic.Bool
	client := testbed.Dial(t, "Endpoint=http://"+s.addr+";Authentication=DefaultAzure;TaskHub=shop",
		perdure.TokenSource(func(context.Context) (string, error) {
			if expired.Load() {
				return "", errors.New("please sign in")
			}
			return "good", nil
		}))
	testbed.Must(t, perdure.Signal(t.Context(), client, Deposit, alice, 1))
	testbed.AssertEqual(t, slices.Compact(s.hubs.GetAll()), []string{"shop"})

	expired.Store(true)
	testbed.AssertErrorIs(t, perdure.Signal(t.Context(), client, Deposit, alice, 1), perdure.ErrDenied,
		"please sign in")
	testbed.NewResult(perdure.Dial(t.Context(), s.addr, perdure.Token("stale"))).
		AssertErrorIs(t, perdure.ErrDenied, "bad token")
}

func TestTLSVerifiesServerCertificate(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate, which is valid on loopback
	issuer.Close()
	s, roots := newMockServer(t,
		grpc.Creds(credentials.NewServerTLSFromCert(&issuer.TLS.Certificates[0]))), x509.NewCertPool()
	roots.AddCert(issuer.Certificate())

	testbed.NewResult(perdure.Dial(t.Context(), "https://"+s.addr, perdure.Token("good"))).AssertError(t, "certificate")
	testbed.Dial(t, s.addr, perdure.Token("good"), perdure.TLS(&tls.Config{RootCAs: roots}))
}

func TestDurableTaskServerLacksIdempotencyKeysAndRateLimits(t *testing.T) {
	h, key := newMockServer(t).newHarness(t), perdure.IdempotencyKey("k")
	for _, err := range []error{
		ignoreValue(perdure.Start(h.Ctx, h.Client, Echo, "", key)), h.Call(Deposit, alice, 1, key).Err,
		perdure.Signal(h.Ctx, h.Client, Deposit, alice, 1, key), perdure.Raise(h.Ctx, h.Client, MessageEvent, "r", "",
			key),
	} {
		testbed.AssertErrorIs(t, err, errors.ErrUnsupported, "idempotency keys")
	}
	perdure.HandleActivity(h.App, limited, nil)
	testbed.NewResult(perdure.StartWorker(h.Ctx, h.Client, h.App)).
		AssertErrorIs(t, errors.ErrUnsupported, "rate limits")
}

var limited = perdure.NewActivity[perdure.None, perdure.None]("limited",
	perdure.Limit(perdure.NewRateLimit("api", 1, time.Second)))

func TestUnsupportedFeatureFailsRunOnDurableTaskServer(t *testing.T) {
	for feature, useFeature := range map[string]func(*perdure.Context) error{
		"transactions": func(ctx *perdure.Context) error { return transferTen(ctx, nil) },
		"rate limits":  func(ctx *perdure.Context) error { return ignoreValue(limited.Call(ctx, perdure.None{})) },
	} {
		t.Run(feature, func(t *testing.T) {
			s := newMockServer(t)
			h := s.newHarness(t)
			var errs testbed.Recorder[error]
			h.RegisterOrchestration("main", func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
				err := useFeature(ctx)
				errs.Add(err)
				return perdure.None{}, err
			})
			h.Deploy()
			actions := s.runFirstTask(t)
			testbed.AssertEqual(t, len(actions), 1)
			testbed.AssertEqual(t, actions[0].GetCompleteOrchestration().GetOrchestrationStatus(),
				protocol.OrchestrationStatus_FAILED)
			testbed.AssertErrorIs(t, errs.GetAll()[0], errors.ErrUnsupported, feature)
		})
	}
}
