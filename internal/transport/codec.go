package transport

import (
	vtemptypb "github.com/planetscale/vtprotobuf/types/known/emptypb"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// WindowBytes is the flow-control window of a connection, and of a client's streams. A static window
// avoids the pings with which gRPC estimates the bandwidth-delay product.
const WindowBytes = 16 << 20

// Codec is gRPC's proto codec, made faster for the messages of package protocol.
// It is set per connection, never registered, so the host's own gRPC is untouched.
type Codec struct {
	// ValidateUTF8 is for the server. It checks that strings are UTF-8, which the generated decoders
	// do not. That check recurses without a limit, so a large message gets the standard decoder.
	ValidateUTF8 bool
}

// Name implements encoding.CodecV2.
func (Codec) Name() string { return proto.Name }

// asRecord also converts Empty, which is the response of most Durable Task methods.
func asRecord(v any) (protocol.Record, bool) {
	if empty, ok := v.(*emptypb.Empty); ok {
		return (*vtemptypb.Empty)(empty), true
	}
	record, ok := v.(protocol.Record)
	return record, ok
}

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	record, ok := asRecord(v)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(v)
	}
	size := record.SizeVT()
	if mem.IsBelowBufferPoolingThreshold(size) {
		data := make([]byte, size)
		_, err := record.MarshalToSizedBufferVT(data)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	pool := mem.DefaultBufferPool()
	data := pool.Get(size)
	_, err := record.MarshalToSizedBufferVT(*data)
	return mem.BufferSlice{mem.NewBuffer(data, pool)}, err
}

// Unmarshal implements encoding.CodecV2.
func (c Codec) Unmarshal(data mem.BufferSlice, v any) error {
	record, ok := asRecord(v)
	if !ok || (c.ValidateUTF8 && data.Len() > protocol.FrameBytes) {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, v)
	}
	contiguous := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer contiguous.Free()
	if message, ok := v.(protoreflect.ProtoMessage); ok && c.ValidateUTF8 {
		if err := protocol.CheckStrings(message.ProtoReflect().Descriptor(), contiguous.ReadOnlyData()); err != nil {
			return err
		}
	}
	return record.UnmarshalVT(contiguous.ReadOnlyData())
}
