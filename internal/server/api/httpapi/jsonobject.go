package httpapi

import (
	"encoding/json"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// encodeJSON panics if value cannot be encoded, which is impossible for the API's response types.
func encodeJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// jsonObject is an encoded JSON object with at least one member. Payloads are appended to it as bytes,
// because encoding/json would rewrite their whitespace and escapes.
type jsonObject []byte

// appendPayload adds payload verbatim as the member name or, if it is not JSON, as a string in the member
// name+"Text". It omits an empty payload.
func (o jsonObject) appendPayload(name string, payload protocol.Payload) jsonObject {
	value := []byte(payload.GetValue())
	switch {
	case len(value) == 0:
		return o
	case json.Valid(value):
		return o.appendMember(name, value)
	default:
		return o.appendMember(name+"Text", encodeJSON(payload.Value))
	}
}

// appendMember requires that name needs no escaping, and that value is valid JSON.
func (o jsonObject) appendMember(name string, value []byte) jsonObject {
	o = append(o[:len(o)-1], `,"`+name+`":`...)
	o = append(o, value...)
	return append(o, '}')
}
