package protocol

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

// MarshalDetails returns the event's name in the protocol, and its fields as JSON.
// The name is empty for a kind that only other servers write.
func (e *HistoryEvent) MarshalDetails() (kind string, details []byte, err error) {
	message := e.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if field == nil {
		return "", nil, nil
	}
	body := message.Get(field).Message().Interface()
	if details, err = protojson.Marshal(body); err != nil {
		body = proto.Clone(body)
		_ = protorange.Range(body.ProtoReflect(), sanitizeJSONValue) // which never fails
		details, err = protojson.Marshal(body)
	}
	return field.JSONName(), details, err
}

// sanitizeJSONValue replaces the values in a failure's properties that JSON cannot represent: NaN, infinities and unset values.
func sanitizeJSONValue(path protopath.Values) error {
	message, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
	if !ok {
		return nil
	}
	if value, ok := message.Interface().(*structpb.Value); ok {
		if n := value.GetNumberValue(); math.IsNaN(n) || math.IsInf(n, 0) {
			value.Kind = &structpb.Value_StringValue{StringValue: fmt.Sprint(n)}
		} else if value.Kind == nil {
			value.Kind = new(structpb.Value_NullValue)
		}
	}
	return nil
}
