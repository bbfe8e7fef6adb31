package cluster

import (
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport/fifo"
)

const activitySlot = uint32(protocol.Kind_ACTIVITY)

// newSharedWorker returns a worker with slotCount activity slots, which is subscribed on three peers.
func newSharedWorker(slotCount int32) (w *sharedWorker, a, b, c *peerStream) {
	subscription := &protocol.GetWorkItemsRequest{MaxConcurrentActivityWorkItems: slotCount}
	w = &sharedWorker{
		route:   new(route),
		request: &protocol.Request{Call: &protocol.Request_Subscribe{Subscribe: subscription}},
		credits: NewCreditPool[*peerStream](1, subscription),
	}
	addPeer := func() *peerStream {
		stream := &peerStream{sendQueue: fifo.New[*protocol.Request](maxSendQueueBytes)}
		w.credits.AddNode(stream)
		return stream
	}
	return w, addPeer(), addPeer(), addPeer()
}

func requestCredits(w *sharedWorker, stream *peerStream, count int32) {
	w.sendGrants(w.credits.HandleCredits(stream, &protocol.Credits{SlotKind: activitySlot, Requested: count}))
}

func returnCredits(w *sharedWorker, stream *peerStream, count int32) {
	w.sendGrants(w.credits.HandleCredits(stream, &protocol.Credits{SlotKind: activitySlot, Count: count}))
}

// assertGranted checks the sum of the grants on stream since the previous call, and the last Contended flag among them.
func assertGranted(t *testing.T, stream *peerStream, expectedCount int32, expectedContended bool) {
	t.Helper()
	count, isContended := int32(0), false
	requests, _ := stream.sendQueue.Take(nil)
	for _, request := range requests {
		count += request.GetGrantCredits().Count
		isContended = request.GetGrantCredits().Contended
	}
	if count != expectedCount || isContended != expectedContended {
		t.Errorf("got count=%d contended=%v, expected %d and %v", count, isContended, expectedCount, expectedContended)
	}
}

func TestCreditsAreGrantedInRequestOrder(t *testing.T) {
	w, a, b, c := newSharedWorker(2)
	requestCredits(w, a, 9)
	assertGranted(t, a, 2, false)
	requestCredits(w, b, 1)
	requestCredits(w, c, 1)
	assertGranted(t, a, 0, true)

	w.sendGrants(w.credits.HandleCredits(a, &protocol.Credits{SlotKind: activitySlot, Count: 1, Requested: 9}))
	assertGranted(t, b, 1, true)
	assertGranted(t, c, 0, false)
	returnCredits(w, b, 1)
	assertGranted(t, c, 1, true)
	returnCredits(w, c, 1)
	assertGranted(t, a, 1, false)
}

func TestCreditsOfRemovedPeerAreReclaimedOnce(t *testing.T) {
	w, a, b, _ := newSharedWorker(2)
	requestCredits(w, a, 9)
	requestCredits(w, a, 9)
	requestCredits(w, b, 9)
	w.removePeer(a)
	assertGranted(t, b, 2, false)

	requestCredits(w, b, 9)
	w.removePeer(a)
	returnCredits(w, a, 2)
	assertGranted(t, b, 0, false)
}

func TestPeerCannotReturnMoreCreditsThanGranted(t *testing.T) {
	w, a, b, _ := newSharedWorker(1)
	requestCredits(w, a, 1)
	returnCredits(w, a, 5)
	requestCredits(w, b, 9)
	assertGranted(t, b, 1, false)
}

func TestDrainStopsGrantsAndEndsWhenCreditsAreReturned(t *testing.T) {
	w, a, b, _ := newSharedWorker(1)
	w.route.workers = map[uint64]*sharedWorker{1: w}
	requestCredits(w, a, 1)
	drained := w.route.drainWorkers()[0]
	isDrained := func() bool {
		select {
		case <-drained:
			return true
		default:
			return false
		}
	}
	requestCredits(w, b, 1)
	if isDrained() {
		t.Error("the drain ended while a peer holds a credit")
	}
	returnCredits(w, a, 1)
	if freeCount := w.credits.freeCount[activitySlot]; !isDrained() || freeCount != 1 {
		t.Errorf("got drained=%v free_count=%d, expected true and 1", isDrained(), freeCount)
	}
}
