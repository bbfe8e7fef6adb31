package node_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// faultyStore is a store whose commits a test can block or fail, and whose reads it can count or fail.
type faultyStore struct {
	storage.Store
	commits, reads atomic.Int64
	unreadable     atomic.Bool

	mu          sync.Mutex
	nextOutcome chan commitOutcome // the next commit blocks until it receives its outcome here
}

type commitOutcome int

const (
	commitSucceeds  commitOutcome = iota
	commitLost                    // the commit fails, and nothing is written
	commitUncertain               // the commit fails, but is written
)

var errInjected = errors.New("injected store failure")

// blockNextCommit blocks the next commit until the returned function sets its outcome.
func (s *faultyStore) blockNextCommit() func(commitOutcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcomes := make(chan commitOutcome, 1)
	s.nextOutcome = outcomes
	return func(outcome commitOutcome) {
		outcomes <- outcome
		synctest.Wait()
	}
}

func (s *faultyStore) Commit(writes []storage.Write) error {
	s.commits.Add(1)
	s.mu.Lock()
	outcomes := s.nextOutcome
	s.nextOutcome = nil
	s.mu.Unlock()

	outcome := commitSucceeds
	if outcomes != nil {
		outcome = <-outcomes
	}
	if outcome == commitLost {
		return errInjected
	}
	if err := s.Store.Commit(writes); err != nil || outcome == commitSucceeds {
		return err
	}
	return errInjected
}

func (s *faultyStore) Get(key string) ([]byte, bool, error) {
	if s.reads.Add(1); s.unreadable.Load() {
		return nil, false, errInjected
	}
	return s.Store.Get(key)
}

func (s *faultyStore) Scan(f storage.Range, visit func(key, value []byte) bool) error {
	return s.Store.Scan(f, func(key, value []byte) bool {
		s.reads.Add(1)
		return visit(key, value)
	})
}

// fixture is a testbed.Fixture on a faultyStore. Tests drive its node with raw requests, in simulated time.
type fixture struct {
	*testing.T
	engine *testbed.Fixture
	store  *faultyStore
	node   *node.Node
}

func withFixture(t *testing.T, config node.Config, test func(*fixture)) {
	testbed.Simulate(t, config, func(t *testing.T, engine *testbed.Fixture) {
		f := &fixture{T: t, engine: engine}
		f.restartNode()
		test(f)
	})
}

// restartNode starts a new node on the same data, with the store's counters at zero.
func (f *fixture) restartNode() {
	f.engine.RestartOnWrappedStore(func(store storage.Store) storage.Store {
		f.store = &faultyStore{Store: store}
		return f.store
	})
	f.node = f.engine.Node()
}

func (f *fixture) mustCall(call protocol.Call) *protocol.Reply {
	f.Helper()
	reply, err := f.node.Do(f.Context(), protocol.DefaultHub, &protocol.Request{Call: call})
	testbed.Must(f, err)
	return reply
}

// testSession is a session that buffers its replies until the test takes them.
type testSession struct {
	*node.Session
	t *testing.T

	mu      sync.Mutex
	replies []*protocol.Reply
	lastID  uint64
}

func (f *fixture) openSession() *testSession {
	s := &testSession{Session: f.node.Open(protocol.DefaultHub), t: f.T}
	go func() {
		for replies, err := s.Recv(); err == nil; replies, err = s.Recv() {
			s.mu.Lock()
			s.replies = append(s.replies, replies...)
			s.mu.Unlock()
		}
	}()
	return s
}

// connectWorker subscribes without filters, under the request id 1.
func (f *fixture) connectWorker() *testSession {
	s := f.openSession()
	request := &protocol.GetWorkItemsRequest{MaxConcurrentActivityWorkItems: 5000}
	s.sendRequest("", &protocol.Request_Subscribe{Subscribe: request})
	return s
}

func (s *testSession) sendRequest(requestID string, call protocol.Call) {
	s.lastID++
	testbed.Must(s.t, s.Send([]*protocol.Request{{Id: s.lastID, RequestId: requestID, Call: call}}))
	synctest.Wait()
}

// takeReplies returns the replies that have arrived since the last call.
func (s *testSession) takeReplies() []*protocol.Reply {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	replies := s.replies
	s.replies = nil
	return replies
}

func (s *testSession) takeWorkItems() (items []*protocol.WorkItem) {
	for _, reply := range s.takeReplies() {
		if item := reply.GetWork(); item != nil {
			items = append(items, item)
		}
	}
	return items
}

func (s *testSession) takeSingleItem() *protocol.WorkItem {
	s.t.Helper()
	items := s.takeWorkItems()
	if len(items) != 1 {
		s.t.Fatalf("got %d work items, expected one: %v", len(items), items)
	}
	return items[0]
}

func (s *testSession) disconnect() {
	s.Close()
	synctest.Wait()
}

func newStartCall(id string) protocol.Call {
	return &protocol.Request_Start{Start: &protocol.CreateInstanceRequest{InstanceId: id, Name: "run"}}
}

const counterID = "@counter@a"

func newSignalCall() protocol.Call {
	return &protocol.Request_Signal{Signal: &protocol.SignalEntityRequest{InstanceId: counterID, Name: "add"}}
}

// getBacklogSize returns the number of operations queued for the counter.
func (f *fixture) getBacklogSize() int {
	query := &protocol.QueryEntitiesRequest{Query: &protocol.EntityQuery{IncludeTransient: true}}
	for _, e := range f.mustCall(&protocol.Request_QueryEntities{QueryEntities: query}).GetEntities().Entities {
		return int(e.BacklogQueueSize)
	}
	return 0
}

func newActivityActions(limit *protocol.RateLimit, names ...string) (actions []*protocol.OrchestratorAction) {
	for i, name := range names {
		actions = append(actions, driver.ScheduleActivityWith(int32(i), &protocol.ScheduleTaskAction{Name: name, Limit: limit}))
	}
	return actions
}

func newOrchestrationResult(item *protocol.WorkItem, actions ...*protocol.OrchestratorAction) protocol.Call {
	response := &protocol.OrchestratorResponse{CompletionToken: item.CompletionToken, Actions: actions}
	return &protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: response}
}

func newActivityResult(item *protocol.WorkItem) protocol.Call {
	response := &protocol.ActivityResponse{CompletionToken: item.CompletionToken}
	return &protocol.Request_CompleteActivity{CompleteActivity: response}
}

// startRunWithActions starts the run "a", completes its first task with actions, and returns the worker.
func (f *fixture) startRunWithActions(actions ...*protocol.OrchestratorAction) *testSession {
	f.mustCall(newStartCall("a"))
	w := f.connectWorker()
	w.sendRequest("", newOrchestrationResult(w.takeSingleItem(), actions...))
	return w
}
