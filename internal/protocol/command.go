package protocol

import (
	"reflect"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Access says who may send a command.
type Access uint8

// The access classes.
const (
	AccessRead   Access = iota + 1 // any token; it changes nothing that is stored
	AccessWrite                    // a token that is not read-only
	AccessWorker                   // as AccessWrite; it belongs to a worker's subscription
	AccessPeer                     // only another node of the cluster
)

// Routing says which node of a cluster must apply a command.
type Routing uint8

// The routing classes.
const (
	RouteByID      Routing = iota + 1 // the owner of the run or entity whose id is the routing key
	RouteByToken                      // the node that issued the completion token that is the routing key
	RouteToAnyNode                    // the node that receives it
	RouteToSession                    // every node that the caller's session has reached
)

// Executor says which layer has a command's handler.
type Executor uint8

// The execution classes.
const (
	ExecuteInStateMachine Executor = iota + 1 // one step of the state machine, answered at once
	ExecuteInEventLoop                        // it involves the dispatcher, or waits for its answer
	ExecuteInNode                             // a query, or many steps, beside the event loop
)

// DeduplicationKind scopes request ids, so that one idempotency key can both start a run and raise
// an event on it. It is part of a deduplication record's key. Zero means that repeats are not detected.
type DeduplicationKind byte

// Command is one row of the command table: all that the layers need to know about a type of [Call].
type Command struct {
	// Name is that of the call's field in Request.
	Name          string
	Access        Access
	Routing       Routing
	Executor      Executor
	Deduplication DeduplicationKind
	// IsTaskResult marks a worker's result, which fails its task if it is too large to accept.
	IsTaskResult bool
	// DurableTaskMethod is the unary method of the Durable Task protocol that carries the call, or "".
	// A test checks it against services/durabletask.proto.
	DurableTaskMethod string

	replyField    protoreflect.Name // in Reply, of that method's response; "" for google.protobuf.Empty
	callType      reflect.Type
	getRoutingKey func(*Request) string
}

// unknownCommand stands for a request without a call, as a newer client's looks to this build.
var unknownCommand = &Command{Name: "unknown", Access: AccessWrite, Routing: RouteToAnyNode, Executor: ExecuteInStateMachine}

var commandsByType = func() map[reflect.Type]*Command {
	byType := map[reflect.Type]*Command{}
	for _, command := range Commands {
		byType[command.callType] = command
	}
	return byType
}()

// defineCommand completes the row for the call type C. getRoutingKey is nil unless the routing class has a key.
func defineCommand[C Call](row Command, getRoutingKey func(*Request) string) *Command {
	row.callType, row.getRoutingKey = reflect.TypeFor[C](), getRoutingKey
	return &row
}

// Command returns the request's row of the command table.
func (r *Request) Command() *Command {
	if command := commandsByType[reflect.TypeOf(r.Call)]; command != nil {
		return command
	}
	return unknownCommand
}

// GetRequestMessage returns the Durable Task method's request inside r, adding it if it is missing.
func (c *Command) GetRequestMessage(r *Request) proto.Message {
	return getMutableField(r, protoreflect.Name(c.Name))
}

// GetResponseMessage returns the Durable Task method's response inside r, adding it if it is missing.
func (c *Command) GetResponseMessage(r *Reply) proto.Message {
	if c.replyField == "" {
		return new(emptypb.Empty)
	}
	return getMutableField(r, c.replyField)
}

func getMutableField(parent proto.Message, name protoreflect.Name) proto.Message {
	message := parent.ProtoReflect()
	return message.Mutable(message.Descriptor().Fields().ByName(name)).Message().Interface()
}
