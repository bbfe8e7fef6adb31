package perdure

import (
	"encoding/json"
	"maps"
	"math/big"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

type embeddedFields struct{ Inner, Shadowed int }

type samplePayload struct {
	embeddedFields
	Shadowed string
	Renamed  int8    `json:"other"`
	Quoted   int64   `json:",string"`
	Skipped  bool    `json:"-"`
	Text     *string `json:",omitempty"`
	Unsigned uint64
	Float    float32
	Bytes    []byte
	Pair     [2]int
	Number   json.Number
	Raw      json.RawMessage
	Any      any
	Time     time.Time
	Duration time.Duration
	Big      *big.Int
	ByInt    map[int]string
	ByAddr   map[netip.Addr]json.Number
	Next     *samplePayload
}

func FuzzPayloadsDecodeAsWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"inner":1,"SHADOWED":"s","other":-128,"Quoted":"9007199254740993","Skipped":true,"Text":"\ud83d\ude42 \u00e9","Unsigned":18446744073709551615}`,
		`{"Float":1e-50,"Bytes":"AQI=","Pair":[1,2],"Number":1.10,"Raw":{ "a" : [1] },"Any":[1,{"b":null}],"Duration":5,"Big":123456789012345678901}`,
		`{"Time":"2020-01-02T03:04:05.5+01:00","ByInt":{"-1":"a"},"ByAddr":{"::1":"7"},"Next":{"Next":null,"Inner":2},"Next":{"other":1},"unknown":[]}`,
		`{"Text":"\ud83d"}`,
		`{"Pair":[1,2,3]}`,
		`{"Any":9007199254740993}`,
		`{"other":128}`,
		`{"Number":"x"}`,
		`{"Number":null,"Raw":null,"Pair":[1]}`,
		`{"Inner":1.0}`,
		`{"Inner":1} x`,
		`null`,
		`[]`,
		`{`,
		strings.Repeat("[", 20_000),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var expected samplePayload
		expectedErr := json.Unmarshal([]byte(text), &expected)
		actual, err := decodePayload[samplePayload]("input", protocol.Optional(text))
		switch {
		case text == "":
		case err != nil && expectedErr == nil && lossyInput.MatchString(err.Error()):
		case err == nil && holdsExactNumber(&actual): // encoding/json rounds or rejects it
		case (err == nil) != (expectedErr == nil) || (err == nil && !reflect.DeepEqual(actual, expected)):
			t.Fatalf("%.200s gave %+v, %v; expected %+v, %v", text, actual, err, expected, expectedErr)
		}
	})
}

// lossyInput matches the errors for input that encoding/json would alter silently.
var lossyInput = regexp.MustCompile(`UTF-8|surrogate|elements`)

func holdsExactNumber(s *samplePayload) bool {
	var search func(value any) bool
	search = func(value any) bool {
		switch value := value.(type) {
		case []any:
			return slices.ContainsFunc(value, search)
		case map[string]any:
			return slices.ContainsFunc(slices.Collect(maps.Values(value)), search)
		default:
			_, isNumber := value.(json.Number)
			return isNumber
		}
	}
	return s != nil && (search(s.Any) || holdsExactNumber(s.Next))
}
