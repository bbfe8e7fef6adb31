package payload

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strconv"
	"testing"
	"time"
)

func assertDecoded[T any](t *testing.T, text string, expected T) {
	t.Helper()
	if actual, err := Decode[T](text); err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("Decode(%s) = %#v, %v, expected %#v", text, actual, err, expected)
	}
}

func assertDecodeError[T any](t *testing.T, text, expected string) {
	t.Helper()
	value, err := Decode[T](text)
	assertError(t, err, expected)
	if !reflect.ValueOf(&value).Elem().IsZero() {
		t.Errorf("Decode(%s) = %#v, expected the zero value", text, value)
	}
}

func TestDecodeNumberIntoAny(t *testing.T) {
	exact := map[string]float64{
		"0": 0, "0.1": 0.1, "1.0": 1, "-1.50E+2": -150, "0e99999999999999999999": 0, "1e21": 1e21,
		"9007199254740992": 1 << 53, "9007199254740994": 1<<53 + 2, "100000000000000000000": 1e20,
		"0.30000000000000004": 0.30000000000000004, "1.000000000000000000000": 1,
		"5e-324": math.SmallestNonzeroFloat64, "1.7976931348623157e308": math.MaxFloat64,
	}
	for literal, expected := range exact {
		assertDecoded[any](t, literal, expected)
	}
	for _, literal := range []string{
		"9007199254740993", "-9007199254740993", "9223372036854775808", "0.10000000000000001",
		"3.141592653589793238", "1e400", "1e-400", "4e-324", "1e-99999999999999999999",
	} {
		assertDecoded[any](t, literal, json.Number(literal))
	}
}

func TestDecodeNumberPreservesValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		literal := strconv.FormatInt(random.Int64()>>random.IntN(63), 10)
		if random.IntN(2) == 0 {
			literal += "." + strconv.Itoa(random.IntN(1000))
		}
		if random.IntN(2) == 0 {
			literal += "e" + strconv.Itoa(random.IntN(700)-350)
		}
		value, err := Decode[any](literal)
		assertError(t, err, "")
		encoded, err := Encode(value)
		assertError(t, err, "")
		expected, _ := new(big.Rat).SetString(literal)
		if actual, _ := new(big.Rat).SetString(encoded); actual.Cmp(expected) != 0 {
			t.Fatalf("%s became %s", literal, encoded)
		}
	}
}

// streamedValue decodes with the options of the enclosing decoder.
type streamedValue struct{ content any }

func (s *streamedValue) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return jsonv2.UnmarshalDecode(decoder, &s.content)
}

func TestDecode(t *testing.T) {
	type namedAny any
	const large = json.Number("9007199254740993")
	assertDecoded(t, "", cart{})
	assertDecoded[*int](t, "", nil)
	assertDecoded(t, `{"COUNT":1,"count":2,"x":3}`, cart{Count: 2})
	assertDecoded(t, `{"extra":{"a":[9007199254740993,1,null,true,"\u0041",[],{}]}}`,
		cart{Extra: map[string]any{"a": []any{large, 1.0, nil, true, "A", []any{}, map[string]any{}}}})
	assertDecoded(t, `[9007199254740993,null,[9007199254740993]]`, []namedAny{large, nil, []any{large}})
	assertDecoded(t, `{"a":9007199254740993}`, map[any]*any{"a": new(any(large))})
	assertDecoded(t, `9007199254740993`, streamedValue{content: large})
	assertDecoded(t, `[[1],[2,3]]`, [3][2]int{{1}, {2, 3}})
	assertDecoded(t, `"\ud83d\ude00\ufffd"`, "😀\ufffd")
	assertDecoded(t, `{"a":1, "a":2}`, json.RawMessage(`{"a":1, "a":2}`))
}

func TestDecodeNamesPathOfError(t *testing.T) {
	assertDecodeError[cart](t, `{"count":1,"items":[{},{"n":1.5}]}`, "items[1].n: expected an integer (int64), got 1.5")
	assertDecodeError[cart](t, "{\"extra\":[\"\xff\"]}", "extra[0]: invalid JSON at offset 11: invalid UTF-8")
	assertDecodeError[cart](t, `{"main":{"sku":"\ud800abcdef"}}`, "main.sku: invalid JSON at offset 16: invalid surrogate pair `\\ud800abcdef` in string")
	assertDecodeError[cart](t, `{"slots":[{},{},{}]}`, "slots: array has more than 2 elements")
	assertDecodeError[[][2]byte](t, `[[1],[1,2,3]]`, "[1]: array has more than 2 elements")
	assertDecodeError[cart](t, `{"byIndex":{"a":null}}`, `byIndex.a: invalid map key: expected an integer (int64) inside a string, got "a"`)
	assertDecodeError[int](t, `1 2`, "invalid JSON at offset 1: unexpected text after the top-level value")
	assertDecodeError[int](t, ` `, "invalid JSON: unexpected EOF")
	assertDecodeError[[]time.Time](t, `["today"]`, `[0]: expected an RFC 3339 timestamp, got "today"`)
	assertDecodeError[[]netip.Addr](t, `["::1","x"]`, `[1]: ParseAddr("x"): unable to parse IP`)
	assertDecodeError[map[netip.Addr]int](t, `{"x":1}`, `x: invalid map key: ParseAddr("x"): unable to parse IP`)
	assertDecodeError[map[string]*failingCodec](t, `{"a":null,"b":1}`, "b: custom failure")
	if _, err := Decode[[]failingCodec](`[null]`); !errors.Is(err, errCustom) {
		t.Errorf("error is %v, expected it to wrap %v", err, errCustom)
	}
}

// nullRejecting fails for null, which a pointer to it never passes on.
type nullRejecting struct{}

func (*nullRejecting) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return errCustom
	}
	return nil
}

func TestDecodeShortArrayOfNilPointers(t *testing.T) {
	assertDecoded(t, `[null]`, [2]*nullRejecting{})
}
