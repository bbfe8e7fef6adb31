package protocol

import (
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
)

func TestEveryCallHasOneCompleteRow(t *testing.T) {
	fields := new(Request).ProtoReflect().Descriptor().Oneofs().ByName("call").Fields()
	if len(Commands) != fields.Len() {
		t.Errorf("Commands has %d rows, but Request.call has %d fields", len(Commands), fields.Len())
	}
	for index := range fields.Len() {
		field, request := fields.Get(index), new(Request)
		request.ProtoReflect().Set(field, request.ProtoReflect().NewField(field))
		row := request.Command()
		hasKey := row.Routing == RouteByID || row.Routing == RouteByToken
		switch {
		case row.Name != string(field.Name()):
			t.Errorf("the call %s has no row in Commands; its type gives the row %q", field.Name(), row.Name)
		case row.Access == 0 || row.Routing == 0 || row.Executor == 0:
			t.Errorf("the row %s lacks its Access, Routing or Executor", row.Name)
		case hasKey != (row.getRoutingKey != nil):
			t.Errorf("the row %s must have a routing key exactly if it is routed by id or by token", row.Name)
		case row.Deduplication != 0 && row.Routing != RouteByID:
			t.Errorf("the row %s is deduplicated, so it must be routed by id", row.Name)
		case hasKey:
			assertRoutingKey(t, request, field)
		}
	}
}

// assertRoutingKey catches a row that reads its key from another call's message.
func assertRoutingKey(t *testing.T, request *Request, field protoreflect.FieldDescriptor) {
	name, getKey := protoreflect.Name("instance_id"), request.GetTargetID
	if request.Command().Routing == RouteByToken {
		name, getKey = "completion_token", request.GetTaskToken
	}
	message := request.ProtoReflect().Mutable(field).Message()
	message.Set(message.Descriptor().Fields().ByName(name), protoreflect.ValueOfString("key"))
	if key := getKey(); key != "key" {
		t.Errorf("the row %s gives the routing key %q, expected its %s", field.Name(), key, name)
	}
}

func TestDeduplicationKindsAreDistinct(t *testing.T) {
	owners := map[DeduplicationKind]string{}
	for _, row := range Commands {
		if other := owners[row.Deduplication]; other != "" && row.Deduplication != 0 {
			t.Errorf("%s and %s share the deduplication kind %q", other, row.Name, row.Deduplication)
		}
		owners[row.Deduplication] = row.Name
	}
}
