package dashboard_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestOverviewListsNodesOnlyInCluster(t *testing.T) {
	t.Parallel()
	newFixture(t).get("/").assertStatus(http.StatusOK).assertNotContains("Nodes")

	url := pgtest.URL(t)
	own := testbed.Join(t, url, "127.0.0.1:0", node.Config{})
	other := testbed.Join(t, url, "127.0.0.1:0", node.Config{})
	own.WaitForBalance(t, 2)
	f := &fixture{TB: t, node: own.Node, handler: newHandler(t, own.Node, httpguard.Config{})}
	f.waitForText("/", "2 in the cluster")
	f.get("/").assertContains(own.Addr+" serves this page 32", other.Addr+" 32")

	unresponsiveAddr := testbed.StartBalancer(t) // it has no backend, so it closes every connection
	pgtest.Query(
		t,
		url,
		fmt.Sprintf(
			"SET perdure.node_format = %d; ",
			storage.FormatVersion,
		)+"INSERT INTO perdure.members VALUES ('mute', 999, 999, '"+unresponsiveAddr+"', '', '', '{}', 'infinity')",
	)
	f.waitForText("/", unresponsiveAddr+" no answer")
	b := startBrowser(t)
	b.Open(f.startServer())
	b.WaitText("3 in the cluster")
	b.Screenshot("cluster")
}
