package kv

import "github.com/perdure-dev/perdure/internal/protocol"

// RecordPointer constrains a type parameter to be a pointer to the protobuf message T.
type RecordPointer[T any] interface {
	*T
	protocol.Record
}

// Encode returns the stored form of record.
func Encode(record protocol.Record) []byte {
	data, err := record.MarshalVT()
	Must(err)
	return data
}

// Decode is the reverse of [Encode].
func Decode[T any, P RecordPointer[T]](data []byte) P {
	record := P(new(T))
	Must(record.UnmarshalVT(data))
	return record
}
