package cli

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
)

func TestExitCodeOfPurgedAndUnknownOutcome(t *testing.T) {
	purgedErr := protocol.NewError(protocol.CodePurged, "purged")
	for err, expected := range map[error]int{
		purgedErr:                             9,
		fmt.Errorf("starting: %w", purgedErr): 9,
		fmt.Errorf("%w, after: reset", transport.ErrOutcomeUnknown): 10,
	} {
		if actual := getExitCode(err); actual != expected {
			t.Errorf("getExitCode(%v) = %d, expected %d", err, actual, expected)
		}
	}
}

// flakyConn fails its first request, and records the request ids.
type flakyConn struct {
	transport.Conn
	requestIDs []string
}

func (*flakyConn) DedupWindow() time.Duration { return time.Hour }

func (c *flakyConn) Do(_ context.Context, request *protocol.Request) (*protocol.Reply, error) {
	c.requestIDs = append(c.requestIDs, request.RequestId)
	if len(c.requestIDs) == 1 {
		return nil, protocol.NewError(protocol.CodeUnavailable, "connection reset")
	}
	purged := &protocol.PurgeInstancesResponse{DeletedInstanceCount: 1}
	return &protocol.Reply{Answer: &protocol.Reply_Purged{Purged: purged}}, nil
}

func TestEntityPutAndDeleteRetryWithSameRequestID(t *testing.T) {
	putCall, err := model.NewPutEntityCall("@account@ada", protocol.Optional("1"))
	if err != nil {
		t.Fatal(err)
	}
	for name, send := range map[string]func(*client) error{
		"put": func(c *client) error {
			_, err := c.sendOnce(putCall)
			return err
		},
		"delete": func(c *client) error { return c.deleteEntity("@account@ada") },
	} {
		conn := new(flakyConn)
		err := send(&client{ctx: t.Context(), conn: conn})
		if ids := conn.requestIDs; err != nil || len(ids) != 2 || ids[0] == "" || ids[0] != ids[1] {
			t.Errorf("%s returned %v with the request ids %q, expected success with one id sent twice", name, err, ids)
		}
	}
}
