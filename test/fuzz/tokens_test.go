package fuzz_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// buildResults returns a result with token for an orchestration task, an activity and a batch, followed by the
// calls that apply to any kind of task.
func buildResults(token string) []protocol.Call {
	return []protocol.Call{
		newOrchestrationResult(token, completeAction),
		&protocol.Request_CompleteActivity{CompleteActivity: &protocol.ActivityResponse{CompletionToken: token}},
		&protocol.Request_CompleteBatch{
			CompleteBatch: &protocol.EntityBatchResult{
				CompletionToken: token, Results: []*protocol.OperationResult{protocol.NewSuccessResult(nil)},
			},
		},
		&protocol.Request_AbandonOrchestrationTask{
			AbandonOrchestrationTask: &protocol.AbandonRequest{CompletionToken: token},
		},
		&protocol.Request_Oversized{Oversized: &protocol.OversizedResult{CompletionToken: token, Bytes: 1 << 40}},
	}
}

func (c *rawClient) dumpStore() map[string]string {
	rows := map[string]string{}
	testbed.Must(c, c.fixture.Node().Backup(c.Context(), func(key, value []byte) error {
		rows[string(key)] = string(value)
		return nil
	}))
	return rows
}

// FuzzCompletionTokens edits the start of a real token: a live one, a used one, or one from before a restart.
func FuzzCompletionTokens(f *testing.F) {
	for tokenIndex := range uint8(5) {
		f.Add(tokenIndex, uint8(255), "", false)
		f.Add(tokenIndex, uint8(255), "", true)
		f.Add(tokenIndex, uint8(255), "\x00", false)
		f.Add(tokenIndex, uint8(14), "02", false)
		f.Add(tokenIndex, uint8(0), "", false)
	}
	f.Fuzz(func(t *testing.T, tokenIndex, prefixLength uint8, suffix string, foreign bool) {
		simulate(t, node.Config{}, func(c *rawClient) {
			c.mustCall(newStartCall("a", nil))
			before := c.connect(hub)
			before.send(newSubscribeCall(true))
			c.restartEngine()
			worker := c.connect(hub)
			worker.send(newSubscribeCall(true))
			worker.send(newStartCall("b", nil))
			worker.send(newOrchestrationResult(worker.work[0].CompletionToken, scheduleAction))
			worker.send(newSignalCall("@e@a"))
			var tokens []string // stale, used, and then the live ones in the order of buildResults
			for _, item := range append(before.work, worker.work...) {
				tokens = append(tokens, item.CompletionToken)
			}
			base := tokens[int(tokenIndex)%len(tokens)]
			token, live := base[:min(int(prefixLength), len(base))]+suffix, tokens[2:]

			sender, stored := c.connect(map[bool]string{false: hub, true: otherHub}[foreign]), c.dumpStore()
			for i, call := range buildResults(token) {
				if kind := slices.Index(live, token); !foreign && kind >= 0 && (i == kind || i >= len(live)) {
					continue
				}
				for _, reply := range sender.send(call) {
					if protocol.Code(reply.Code) != protocol.CodeNotFound {
						c.Errorf("%v returned %v, expected NOT_FOUND", call, reply)
					}
				}
			}
			if !maps.Equal(c.dumpStore(), stored) {
				c.Errorf("the token %q has changed the store", token)
			}
			for i, token := range live {
				testbed.Must(c, worker.send(buildResults(token)[i])[0].Err())
			}
		})
	})
}

// listings request one row after token, and return the reply, the ids and the next token.
var listings = map[string]func(c *rawClient, token string) (*protocol.Reply, []string, string){
	"runs": func(c *rawClient, token string) (*protocol.Reply, []string, string) { return c.getRunPage("", token) },
	"runs by prefix": func(c *rawClient, token string) (*protocol.Reply, []string, string) {
		return c.getRunPage("own", token)
	},
	"ended runs": func(c *rawClient, token string) (*protocol.Reply, []string, string) {
		reply := c.tryCall(&protocol.Request_ListIds{
			ListIds: &protocol.ListInstanceIdsRequest{PageSize: 1, LastInstanceKey: protocol.Optional(token)},
		})
		return reply, reply.GetIds().GetInstanceIds(), reply.GetIds().GetLastInstanceKey().GetValue()
	},
	"entities": func(c *rawClient, token string) (reply *protocol.Reply, ids []string, next string) {
		query := &protocol.EntityQuery{
			IncludeTransient:  true,
			PageSize:          wrapperspb.Int32(1),
			ContinuationToken: protocol.Optional(token),
		}
		reply = c.tryCall(&protocol.Request_QueryEntities{QueryEntities: &protocol.QueryEntitiesRequest{Query: query}})
		for _, entity := range reply.GetEntities().GetEntities() {
			ids = append(ids, entity.InstanceId)
		}
		return reply, ids, reply.GetEntities().GetContinuationToken().GetValue()
	},
	"parked work": func(c *rawClient, token string) (reply *protocol.Reply, ids []string, next string) {
		reply = c.tryCall(&protocol.Request_ListParked{
			ListParked: &protocol.ListParkedRequest{ContinuationToken: token},
		})
		for _, parked := range reply.GetParked().GetParked() {
			ids = append(ids, parked.InstanceId)
		}
		return reply, ids, reply.GetParked().GetContinuationToken()
	},
}

func (c *rawClient) getRunPage(prefix, token string) (reply *protocol.Reply, ids []string, next string) {
	query := &protocol.InstanceQuery{
		InstanceIdPrefix:  protocol.Optional(prefix),
		MaxInstanceCount:  1,
		ContinuationToken: protocol.Optional(token),
	}
	reply = c.tryCall(&protocol.Request_QueryInstances{QueryInstances: &protocol.QueryInstancesRequest{Query: query}})
	for _, run := range reply.GetInstances().GetOrchestrationState() {
		ids = append(ids, run.InstanceId)
	}
	return reply, ids, reply.GetInstances().GetContinuationToken().GetValue()
}

// listAllPages returns the ids of every page of listing after token.
func (c *rawClient) listAllPages(listing, token string) (all []string) {
	for range 10 {
		reply, ids, next := listings[listing](c, token)
		if code := protocol.Code(reply.Code); code != protocol.CodeOK && code != protocol.CodeInvalidArgument {
			c.Fatal(reply.Err())
		}
		if all, token = append(all, ids...), next; next == "" {
			return all
		}
	}
	c.Fatalf("the list of %s exceeds 10 pages: %q", listing, all)
	return nil
}

// FuzzPageTokens checks that any token returns a suffix of the hub's own list, or is rejected.
func FuzzPageTokens(f *testing.F) {
	for _, position := range []string{
		"", "own1", "@e@own1", "\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\xff", "\x0d\x23\x4c\xcf\x52\x83\x00\x00own1",
		"own1\x00\x00", "!",
	} {
		f.Add(position)
	}
	f.Fuzz(func(t *testing.T, position string) {
		simulate(t, node.Config{}, func(c *rawClient) {
			for name, prefix := range map[string]string{hub[:len(hub)-1]: "foreign", hub: "own", hub + "x": "foreign"} {
				session := c.connect(name)
				for i := range 3 {
					id := fmt.Sprint(prefix, i)
					session.send(newStartCall(id, nil))
					session.send(&protocol.Request_Terminate{Terminate: &protocol.TerminateRequest{InstanceId: id}})
					session.send(newSignalCall("@e@" + id))
				}
			}
			for listing := range listings {
				allIDs := c.listAllPages(listing, "")
				if listing != "parked work" && len(allIDs) != 3 || strings.Contains(fmt.Sprint(allIDs), "foreign") {
					c.Fatalf("the list of %s is %q", listing, allIDs)
				}
				for _, token := range []string{position, base64.RawURLEncoding.EncodeToString([]byte(position))} {
					if rest := c.listAllPages(listing, token); len(rest) > len(allIDs) ||
						!slices.Equal(rest, allIDs[len(allIDs)-len(rest):]) {
						c.Errorf("after the token %q the list of %s is %q, which is not the end of %q", token, listing,
							rest, allIDs)
					}
				}
			}
		})
	})
}
