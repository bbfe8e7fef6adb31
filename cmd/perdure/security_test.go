package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	adminToken  = "token-of-the-admin"
	shopToken   = "token-of-the-shop"
	readerToken = "token-of-the-reader"
)

func startServerWithTokens(t *testing.T) *testbed.Server {
	t.Helper()
	file := writeFile(t, "tokens", shopToken+" hub=Shop\n"+readerToken+" read-only\n")
	return testbed.StartServer(t, "--token", adminToken, "--token-file", file)
}

func assertDenied(t *testing.T, description string, err error) {
	t.Helper()
	if !errors.Is(err, perdure.ErrDenied) {
		t.Errorf("%s returned %v, expected ErrDenied", description, err)
	}
}

func TestClientRequiresTokenForHub(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		server := startServerWithTokens(t)
		for description, token := range map[string]string{
			"no token":            "",
			"a wrong token":       adminToken + "x",
			"another hub's token": shopToken,
		} {
			_, err := perdure.Dial(t.Context(), server.GRPC, transportOption, perdure.Token(token))
			assertDenied(t, description, err)
		}

		shop := dialWithWorker(t, server.GRPC, transportOption, perdure.Token(shopToken), perdure.Hub("SHOP"))
		testbed.Must(t, runOrchestration(t, shop, echo, "hello", perdure.ID("order")))
		for hub, expected := range map[string]bool{"shop": true, "default": false} {
			admin := testbed.Dial(t, server.GRPC, transportOption, perdure.Token(adminToken), perdure.Hub(hub))
			if _, found, err := admin.Instance(t.Context(), "order"); found != expected || err != nil {
				t.Errorf("the shop's run is found in the hub %q: %v (%v)", hub, found, err)
			}
		}

		server.Stop()
		if strings.Contains(server.GetOutput(), "token-of") {
			t.Error("the log contains a token")
		}
	})
}

func TestReadOnlyTokenRejectsWrites(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		ctx, server := t.Context(), startServerWithTokens(t)
		admin := dialWithWorker(t, server.GRPC, perdure.Token(adminToken))
		testbed.Must(t, runOrchestration(t, admin, echo, "hello", perdure.ID("run")))
		reader := testbed.Dial(t, server.GRPC, transportOption, perdure.Token(readerToken))

		assertDenied(t, "a start", runOrchestration(t, reader, echo, "hello"))
		assertDenied(t, "a signal", perdure.Signal(ctx, reader, add, counter, 1))
		assertDenied(t, "a terminate", reader.Terminate(ctx, "run", ""))
		_, err := perdure.Call(ctx, reader, add, counter, 1)
		assertDenied(t, "a call", err)
		_, err = reader.Purge(ctx, "run")
		assertDenied(t, "a purge", err)
		_, err = perdure.StartWorker(ctx, reader, newBaseApp())
		assertDenied(t, "a worker", err)

		if text, err := echo.Run(reader, "run").Wait(ctx); text != "hello" || err != nil {
			t.Errorf("the result is %q, %v", text, err)
		}
		if history, err := reader.History(ctx, "run"); len(history) == 0 || err != nil {
			t.Errorf("the history is %v, %v", history, err)
		}
		if _, found, err := perdure.Read(ctx, reader, counter); found || err != nil {
			t.Errorf("the counter exists: %v (%v)", found, err)
		}
	})
}

func TestEveryDurableTaskMethodRequiresToken(t *testing.T) {
	t.Parallel()
	server := startServerWithTokens(t)
	conn := dialRawGRPC(t, server.GRPC)
	for header, expected := range map[string]codes.Code{
		"":                    codes.Unauthenticated,
		adminToken:            codes.Unauthenticated,
		"Bearer wrong":        codes.Unauthenticated,
		"Bearer " + shopToken: codes.PermissionDenied,
	} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", header)
		for _, command := range protocol.Commands {
			if command.DurableTaskMethod != "" {
				method := "/TaskHubSidecarService/" + command.DurableTaskMethod
				if err := conn.Invoke(ctx, method, new(emptypb.Empty), new(emptypb.Empty)); status.Code(err) != expected {
					t.Errorf("%s with %q returned %v, expected %v", command.DurableTaskMethod, header, err, expected)
				}
			}
			if err := openWorkStream(ctx, t, server.GRPC).RecvMsg(new(protocol.WorkItem)); status.Code(err) != expected {
				t.Errorf("a worker with %q got %v, expected %v", header, err, expected)
			}
		}
	}
}

func TestNonLoopbackAddressRequiresToken(t *testing.T) {
	t.Parallel()
	port := reservePort(t) // so that even a server without the guard could not listen
	for _, flag := range []string{"--grpc", "--http"} {
		for _, host := range []string{"", "0.0.0.0", "[::]"} {
			assertServeFails(t, []string{flag, host + ":" + port}, flag, "PERDURE_TOKEN", "--insecure-no-token")
		}
	}
}

// createSelfSignedCert returns the flags for a new certificate, and a configuration that trusts it.
func createSelfSignedCert(t *testing.T) (flags []string, clientTLS *tls.Config) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testbed.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	testbed.Must(t, err)

	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	clientTLS = &tls.Config{RootCAs: x509.NewCertPool()}
	clientTLS.RootCAs.AppendCertsFromPEM(chain)
	return []string{
		"--tls-cert", writeFile(t, "cert.pem", string(chain)),
		"--tls-key", writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))),
	}, clientTLS
}

func TestCertificateEnforcesTLSOnBothPorts(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, transportOption perdure.ClientOption) {
		flags, clientTLS := createSelfSignedCert(t)
		server := testbed.StartServer(t, append(flags, "--token", adminToken)...)
		token := perdure.Token(adminToken)

		client := dialWithWorker(t, server.GRPC, transportOption, token, perdure.TLS(clientTLS))
		testbed.Must(t, runOrchestration(t, client, echo, "hello"))
		assertHealthy(t, &http.Client{Transport: &http.Transport{TLSClientConfig: clientTLS.Clone()}}, "https://"+server.HTTP)

		if _, err := perdure.Dial(t.Context(), server.GRPC, transportOption, token); err == nil {
			t.Error("a client connected in plain text")
		}
		_, err := perdure.Dial(t.Context(), "https://"+server.GRPC, transportOption, token)
		if err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("a client that does not trust the certificate got %v", err)
		}
		if code, _ := getHTTPStatus(http.DefaultClient, "http://"+server.HTTP+"/healthz"); code == http.StatusOK {
			t.Error("/healthz responded in plain text")
		}
	})
}
