package payload

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type hidden struct{ count int }

const hiddenMessage = "type payload.hidden encodes as {} because field count is unexported; export the field or implement json.Marshaler"

// lowercaseKey encodes different values to the same text.
type lowercaseKey struct{ Text string }

func (k lowercaseKey) MarshalText() ([]byte, error) { return []byte(strings.ToLower(k.Text)), nil }

func (k *lowercaseKey) UnmarshalText(text []byte) error {
	k.Text = string(text)
	return nil
}

// verbatim encodes as its own content.
type verbatim string

func (v verbatim) MarshalJSON() ([]byte, error) { return []byte(v), nil }

var errCustom = errors.New("custom failure")

type failingCodec struct{}

func (failingCodec) MarshalJSON() ([]byte, error) { return nil, errCustom }
func (*failingCodec) UnmarshalJSON([]byte) error  { return errCustom }

// alwaysZero is omitted by omitzero, whatever it holds.
type alwaysZero struct{ Value any }

func (*alwaysZero) IsZero() bool { return true }

func TestEncodeMatchesMarshal(t *testing.T) {
	cyclic := map[string]any{}
	cyclic["self"] = cyclic
	values := []any{
		nil, 1, math.Copysign(0, -1), 1e21, "<a>&\u2028\ufffd", []byte{1}, [2]byte{1, 2}, []int(nil), map[string]int(nil),
		time.Second, time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), big.NewInt(7), []big.Int{*big.NewInt(7)},
		map[int]string{10: "a", 9: "b"},
		map[lowercaseKey]int{{Text: "A"}: 1, {Text: "b"}: 2},
		map[netip.Addr]any{netip.IPv6Loopback(): 1},
		cart{Items: []lineItem{{SKU: "a"}}, Extra: json.Number("1e400")},
		json.RawMessage(nil),
		json.RawMessage(` {"a": 1, "a": "\u0041<"} `),
		[]any{json.RawMessage(` "\ud800<" `), new(json.RawMessage(`"\udc00"`)), json.RawMessage(nil)},
		verbatim(`{"a":1,"a":2}`),
		struct {
			Omitted alwaysZero `json:",omitzero"`
			Ignored any        `json:"-"`
		}{Omitted: alwaysZero{Value: cyclic}, Ignored: errCustom},
	}
	for _, value := range values {
		expected, err := json.Marshal(&value)
		assertError(t, err, "")
		if actual, err := Encode(value); err != nil || actual != string(expected) {
			t.Errorf("Encode of %T = %s, %v, expected %s", value, actual, err, expected)
		}
	}
	if actual, err := Encode(*big.NewInt(7)); err != nil || actual != "7" {
		t.Errorf("Encode of big.Int = %s, %v, expected 7", actual, err)
	}
}

func TestEncodeRejectsLossyValue(t *testing.T) {
	type object = map[string]any
	tests := []struct {
		value    any
		expected string
	}{
		{"\xff", "invalid UTF-8"},
		{cart{Items: []lineItem{{}, {SKU: "\xff"}}}, "items[1].sku: invalid UTF-8"},
		{[][]string{{}, {"\xff"}}, "[1][0]: invalid UTF-8"},
		{object{"a b": object{"a": 1, "\xff": 1}}, `["a b"][key]: invalid UTF-8`},
		{object{"a": lowercaseKey{Text: "a"}, "b": []any{1, json.RawMessage("\"\xff\"")}}, "b[1]: invalid UTF-8"},
		{object{"a": verbatim("\"\xff\"")}, "a: json: error calling MarshalJSON for type *payload.verbatim: invalid UTF-8"},
		{object{"a": map[int]float64{1: 1, 2: math.NaN()}}, "a.2: json: unsupported value: NaN"},
		{object{"a": make(chan int)}, "a: json: unsupported type: chan int"},
		{
			object{"a": map[lowercaseKey]int{{Text: "K"}: 1, {Text: "k"}: 2}},
			`a: two map keys of type payload.lowercaseKey encode to the name "k"`,
		},
		{map[any]int{1: 1, "1": 2}, `two map keys of type interface {} encode to the name "1"`},
		{cart{Extra: []any{1, hidden{count: 1}}}, "extra[1]: " + hiddenMessage},
		{map[int][]any{7: {[]*hidden{}}}, "7[0]: []: " + hiddenMessage},
		{big.Int{}, "type big.Int encodes as {} in a map or an interface because its marshal method has a pointer receiver; use *big.Int"},
	}
	for range 2 { // cached errors must not accumulate path segments
		for _, test := range tests {
			_, err := Encode(test.value)
			assertError(t, err, test.expected)
		}
	}
	_, err := Encode([]hidden(nil))
	assertError(t, err, "[]: "+hiddenMessage)
	if _, err := Encode([]failingCodec{{}}); !errors.Is(err, errCustom) {
		t.Errorf("error is %v, expected it to wrap %v", err, errCustom)
	}
}

func TestErrorsHaveBoundedLength(t *testing.T) {
	const maxLength = maxPathLength + maxCauseLength + 20
	long := strings.Repeat("é", 10000)
	cyclic := map[string]any{}
	cyclic["self"] = cyclic
	_, cycleError := Encode(cyclic)
	_, numberError := Encode(json.Number(long))
	_, addressError := Decode[netip.Addr](`"` + long + `"`)
	_, keyError := Decode[map[int]int](`{"` + long + `":1}`)
	compareError := Compare[any](`{"`+long+`":"`+long+`"}`, `{}`)
	for index, err := range []error{cycleError, numberError, addressError, keyError, compareError} {
		if err == nil || len(err.Error()) > maxLength {
			t.Errorf("error %d is %.600v, expected at most %d bytes", index, err, maxLength)
		}
	}
}

type linkedNode struct {
	Next     *linkedNode
	Children map[string][]linkedNode
	Data     *hidden `json:"data"`
}

type noCopy struct{}

func TestCheckType(t *testing.T) {
	type lockedCounter struct {
		sync.Mutex
		count int //nolint:unused // CheckType reads the declaration.
	}
	type pointerCycle *pointerCycle
	accepted := []error{
		CheckType[int](),
		CheckType[struct{}](),
		CheckType[time.Time](),
		CheckType[[]big.Int](),
		CheckType[map[string]*big.Int](),
		CheckType[recursiveSlice](),
		CheckType[pointerCycle](),
		CheckType[struct{ Cause error }](),
		CheckType[struct{ time.Time }](),
		CheckType[struct{ lineItem }](),
		CheckType[struct{ Mutex *sync.RWMutex }](),
		CheckType[struct{ mutex sync.Mutex }](),
		CheckType[struct{ guard noCopy }](),
		CheckType[struct {
			Data hidden `json:"-"`
		}](),
		CheckType[struct {
			hidden
			Count int
			cache hidden
		}](),
	}
	for index, err := range accepted {
		if err != nil {
			t.Errorf("type %d is rejected: %v", index, err)
		}
	}
	assertError(t, CheckType[hidden](), hiddenMessage)
	assertError(t, CheckType[**hidden](), hiddenMessage)
	assertError(t, CheckType[struct{ Rows map[string][1][]hidden }](), "Rows[][][]: "+hiddenMessage)
	assertError(t, CheckType[[]linkedNode](), "[].data: "+hiddenMessage)
	const advice = " is unexported; export the field or implement json.Marshaler"
	assertError(t, CheckType[lockedCounter](), "type payload.lockedCounter encodes as {} because field count"+advice)
	assertError(t, CheckType[struct{ *hidden }](), "type struct { *payload.hidden } encodes as {} because field count"+advice)
	assertError(t, CheckType[struct{ Hits atomic.Int64 }](), "Hits: type atomic.Int64 encodes as {} because field v"+advice)
	assertError(t, CheckType[map[string]big.Int](),
		"[]: type big.Int encodes as {} in a map or an interface because its marshal method has a pointer receiver; use *big.Int")
}
