package main

import (
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const password = "hunter2-of-the-database"

func addPassword(t *testing.T, database string) string {
	u, err := url.Parse(database)
	testbed.Must(t, err)
	u.User = url.UserPassword(u.User.Username(), password)
	return u.String()
}

// fetchPage returns the response body of a GET of page or, if form is not empty, of a POST of form.
func fetchPage(t *testing.T, client *http.Client, page, form string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page, strings.NewReader(form))
	testbed.Must(t, err)
	if form != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := client.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return string(body)
}

func TestPeerServiceAcceptsOnlyClusterNodes(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	flags, clientTLS := createSelfSignedCert(t)
	otherFlags, _ := createSelfSignedCert(t)
	first := testbed.StartServerOn(t, database, append(flags, "--token", adminToken)...)
	testbed.StartServerOn(t, database, append(otherFlags, "--token", adminToken)...)
	testbed.WaitUntil(t, "both hold partitions", func() bool {
		return pgtest.Query(t, database, "SELECT count(*) FROM perdure.members WHERE cardinality(partitions) = 32") == "2"
	})
	client := dialWithWorker(t, first.GRPC, perdure.Token(adminToken), perdure.TLS(clientTLS))
	assertAllCounters(t, addToAllCounters(t, client, 1), 1)

	conn, err := grpc.NewClient(first.GRPC, grpc.WithTransportCredentials(credentials.NewTLS(clientTLS)))
	testbed.Must(t, err)
	defer conn.Close()
	for _, header := range []string{"", "Bearer " + adminToken, "Bearer 1.2.", "Bearer 1.2." + strings.Repeat("ab", 32)} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), protocol.TokenHeader, header)
		for _, method := range []string{"Call", "Notify", "Overview", protocol.LinkMethod} {
			err := conn.Invoke(ctx, "/"+protocol.PeerService+"/"+method, new(emptypb.Empty), new(emptypb.Empty))
			if status.Code(err) != codes.Unauthenticated {
				t.Errorf("%s with %q returned %v", method, header, err)
			}
		}
	}
}

func TestHTTPAPIAndLoginWorkBehindLoadBalancer(t *testing.T) {
	t.Parallel()
	nodes := startThreeNodes(t, pgtest.URL(t), "--token", adminToken)
	dialWithWorker(t, nodes[0].GRPC, perdure.Token(adminToken))
	site := "http://" + testbed.StartBalancer(t, nodes[0].HTTP, nodes[1].HTTP, nodes[2].HTTP)
	jar, err := cookiejar.New(nil)
	testbed.Must(t, err)
	browser := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	fetchPage(t, browser, site+"/login", "token="+adminToken)

	for _, n := range nodes {
		testbed.WaitUntil(t, n.GRPC+" reports its partition assignment", func() bool {
			overview := fetchPage(t, browser, site+"/api/overview", "")
			return strings.Contains(overview, `{"address":"`+n.GRPC+`","partitions":2`)
		})
	}
	for i := range 4 * len(nodes) {
		actual := fetchPage(t, browser, site+"/api/entities/counter/"+strconv.Itoa(i/3)+"/add", "1")
		if actual != strconv.Itoa(i%3+1) {
			t.Fatalf("call %d returned %s", i, actual)
		}
	}
	for range nodes {
		if page := fetchPage(t, browser, site, ""); !strings.Contains(page, "3 in the cluster") {
			t.Fatalf("the overview is:\n%s", page)
		}
	}
}

func TestServerAndEmbeddedEngineFormCluster(t *testing.T) {
	t.Parallel()
	server := testbed.StartServerOn(t, pgtest.URL(t))
	replica, err := engine.Open(server.Store, engine.Logger(testbed.NewLogger(t)))
	testbed.Must(t, err)
	defer replica.Close()
	embedded, err := perdure.Embed(replica, perdure.Logger(testbed.NewLogger(t)))
	testbed.Must(t, err)
	defer embedded.Close()
	testbed.StartWorker(t, embedded, newBaseApp())
	testbed.WaitUntil(t, "both hold partitions", func() bool {
		partitionCounts := getPartitionCounts(t, server)
		return len(partitionCounts) == 2 && partitionCounts[0] == 32 && partitionCounts[1] == 32
	})

	assertAllCounters(t, addToAllCounters(t, testbed.Dial(t, server.GRPC), 1), 1)
	server.Stop()
	assertAllCounters(t, addToAllCounters(t, embedded, 1), 2)
}

func TestStoreErrorsRedactPassword(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	database := addPassword(t, server.URL(t))
	assertStartFails := func(cmd []string, parts ...string) {
		t.Helper()
		process := testbed.Start(t, newServeCommand(t, cmd[0], cmd[1:]...))
		err, printed := process.Wait(), process.GetOutput()
		for _, part := range parts {
			if err == nil || !strings.Contains(printed, part) ||
				strings.Contains(printed, password) || strings.Count(printed, "\n") != 1 {
				t.Errorf("expected one line with %q and no password, got %v: %s", part, err, printed)
			}
		}
	}
	assertStartFails([]string{strings.Replace(database, "postgres://", "postgress://", 1)}, "starts with postgres://")
	assertStartFails([]string{"host=127.0.0.1 password=" + password}, "starts with postgres://")
	assertStartFails([]string{strings.Replace(database, password, "a/b@"+password, 1)}, "percent-encode")
	missing, _, _ := strings.Cut(database, "?")
	assertStartFails([]string{missing + "missing"}, "does not exist")
	assertStartFails([]string{database, "--advertise", "http://node1"}, "advertise", "host:port")
	assertStartFails([]string{database, database}, "unexpected argument")
	assertStartFails([]string{database, "--log-format=json", "--grpc=" + database}, "host:port")
	assertStartFails([]string{database, "--partitions", "5000"}, "partitions", "1024")

	node := testbed.StartServerOn(t, database)
	assertStartFails([]string{database, "--partitions", "8"}, "64", "8")
	server.Stop()
	assertStartFails([]string{database}, "127.0.0.1", "refused")
	node.WaitForOutput("cannot renew its lease")
	responseBody := fetchPage(t, http.DefaultClient, "http://"+node.HTTP+"/api/instances", "")
	testbed.WaitUntil(t, "the node is unhealthy", func() bool {
		code, _ := getHTTPStatus(http.DefaultClient, "http://"+node.HTTP+"/healthz")
		return code == http.StatusServiceUnavailable
	})
	if node.Stop(); strings.Contains(node.GetOutput()+responseBody, password) {
		t.Errorf("the password was leaked:\n%s%s", node.GetOutput(), responseBody)
	}
}

func TestWrongAdvertisedAddressIsReported(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	wrong := testbed.StartBalancer(t) // without backends, it closes every connection
	first := testbed.StartServerOn(t, database)
	testbed.StartServerOn(t, database, "--advertise", wrong)
	first.WaitForOutput(`cannot be reached; check the address that it advertises.*` + wrong)

	client := testbed.Dial(t, first.GRPC)
	testbed.WaitUntil(t, "a client error names the address", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		var err error
		for i := 0; err == nil; i++ {
			_, _, err = perdure.Read(ctx, client, counters.Key(strconv.Itoa(i)))
		}
		return strings.Contains(err.Error(), wrong)
	})
}
