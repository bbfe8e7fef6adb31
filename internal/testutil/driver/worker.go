package driver

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"testing/synctest"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// Worker buffers the work items that the server sends, until the test takes and completes them.
type Worker struct {
	d      *Driver
	cancel context.CancelFunc

	mu        sync.Mutex
	items     []*protocol.WorkItem
	pingCount int
	streamErr error
}

// ConnectWorker opens a GetWorkItems stream with request.
func (d *Driver) ConnectWorker(request *protocol.GetWorkItemsRequest) *Worker {
	d.Helper()
	ctx, cancel := context.WithCancel(d.Ctx)
	w, stream := &Worker{d: d, cancel: cancel}, d.OpenStream(ctx, "GetWorkItems", request)
	go func() {
		for err := error(nil); err == nil; {
			item := new(protocol.WorkItem)
			err = stream.RecvMsg(item)
			w.receive(item, err)
		}
	}()
	synctest.Wait()
	return w
}

func (w *Worker) receive(item *protocol.WorkItem, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		w.streamErr = err
	case item.GetHealthPing() != nil && item.CompletionToken == "":
		w.pingCount++
	default:
		w.items = append(w.items, item)
	}
}

// GetState waits until the engine is idle. It returns the sorted labels of the pending items, the number of health
// pings, and the error that ended the stream, if any.
func (w *Worker) GetState() (pendingLabels string, pingCount int, streamErr error) {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	var labels []string
	for _, item := range w.items {
		labels = append(labels, getLabel(item))
	}
	slices.Sort(labels)
	return strings.Join(labels, " "), w.pingCount, w.streamErr
}

// getLabel returns the instance id of an orchestration task or entity batch, or the name of an activity.
func getLabel(item *protocol.WorkItem) string {
	return cmp.Or(item.GetOrchestratorRequest().GetInstanceId(), item.GetActivityRequest().GetName(),
		item.GetEntityRequestV2().GetInstanceId())
}

// AssertPending checks the labels of the items that were delivered but not taken, sorted and separated by spaces.
// A label is the instance id of an orchestration task or entity batch, or the name of an activity.
func (w *Worker) AssertPending(expected string) {
	w.d.Helper()
	labels, _, _ := w.GetState()
	testbed.AssertEqual(w.d, labels, expected)
}

// TakeItem removes and returns the first pending item with the label name. It stops the test if there is none.
func (w *Worker) TakeItem(name string) *protocol.WorkItem {
	w.d.Helper()
	labels, _, streamErr := w.GetState()
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.items, func(item *protocol.WorkItem) bool { return getLabel(item) == name })
	if i < 0 {
		w.d.Fatalf("no work item for %q: pending=%q stream_error=%v", name, labels, streamErr)
	}
	item := w.items[i]
	w.items = slices.Delete(w.items, i, i+1)
	return item
}

// Disconnect closes the stream, and waits until the engine has processed that.
func (w *Worker) Disconnect() {
	synctest.Wait()
	w.cancel()
	synctest.Wait()
}

// GetWorker returns DefaultWorker, which it connects if that is nil.
func (d *Driver) GetWorker() *Worker {
	if d.DefaultWorker == nil {
		d.DefaultWorker = d.ConnectWorker(new(protocol.GetWorkItemsRequest))
	}
	return d.DefaultWorker
}

// DisconnectWorker disconnects DefaultWorker. The next use connects another.
func (d *Driver) DisconnectWorker() {
	d.GetWorker().Disconnect()
	d.DefaultWorker = nil
}

// AssertPending is [Worker.AssertPending] for DefaultWorker.
func (d *Driver) AssertPending(expected string) {
	d.Helper()
	d.GetWorker().AssertPending(expected)
}

// ConnectWithFilters connects a worker that accepts only the tasks that match filters.
func (d *Driver) ConnectWithFilters(filters *protocol.WorkItemFilters) *Worker {
	return d.ConnectWorker(&protocol.GetWorkItemsRequest{WorkItemFilters: filters})
}
