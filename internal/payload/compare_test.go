package payload

import (
	"encoding/json"
	"testing"
	"time"
)

type comparedInput struct {
	cart
	Time    time.Time       `json:"time,omitzero"`
	Times   []*time.Time    `json:"times"`
	Limit   *int            `json:"limit,omitempty"`
	Quoted  int             `json:"quoted,omitempty,string"`
	Data    []byte          `json:"data"`
	Raw     json.RawMessage `json:"raw,omitempty"`
	Custom  withTotal       `json:"custom,omitzero"`
	Tags    keySet          `json:"tags,omitempty"`
	Percent float64         `json:"percent"`
}

func TestCompare(t *testing.T) {
	tests := []struct{ name, recorded, replayed, expected string }{
		{"spelling", `{"percent":1.50e1, "main":{"sku":"\u0061"}}`, `{"main":{"sku":"a"},"percent":15}`, ""},
		{"lost and gained", `{"old":1,"items":[{"sku":"a","old":2}]}`, `{"count":1,"items":[{"sku":"a","n":3}]}`, ""},
		{"lost in map value", `{"byName":{"a":{"sku":"a","old":2}}}`, `{"byName":{"a":{"sku":"a"}}}`, ""},
		{"changed", `{"items":[{},{},{"sku":"a"}]}`, `{"items":[{},{},{"sku":"b"}]}`, `items[2].sku was "a" and is now "b"`},
		{"different case", `{"COUNT":1}`, `{"count":2}`, "count was 1 and is now 2"},
		{"lost field in different case", `{"count":1,"Count":2}`, `{"count":1}`, ""},
		{"omitted", `{"count":1}`, `{}`, "count was 1 and is now absent"},
		{
			"omitted zeros",
			`{"count":0,"items":[],"byName":{},"gift":null,"main":{"sku":"","old":1},"slots":[{"sku":""}],` +
				`"quoted":"0","time":"0001-01-01T00:00:00Z","custom":{"Count":0,"total":0},"tags":[]}`,
			`{}`, "",
		},
		{"omitted pointer to zero", `{"limit":0}`, `{}`, "limit was 0 and is now absent"},
		{"omitted interface with zero", `{"extra":false}`, `{}`, "extra was false and is now absent"},
		{"omitted struct", `{"main":{ "sku": "a" }}`, `{}`, `main was {"sku":"a"} and is now absent`},
		{"omitted time", `{"time":"2030-01-01T00:00:00Z"}`, `{}`, `time was "2030-01-01T00:00:00Z" and is now absent`},
		{"nil pointer", `{"byIndex":{"1":{}}}`, `{"byIndex":{"1":null}}`, "byIndex.1 was {} and is now null"},
		{"removed key", `{"byName":{"a":{}}}`, `{"byName":{"A":{}}}`, "byName.a was {} and is now absent"},
		{"added key", `{"byName":{}}`, `{"byName":{"a-b":{}}}`, `byName["a-b"] was absent and is now {}`},
		{"length", `{"items":[{}]}`, `{"items":[{},{}]}`, "items had length 1 and now has length 2"},
		{"null and empty", `{"times":null,"byName":{},"data":""}`, `{"times":[],"byName":null,"data":null}`, ""},
		{"same instant", `{"times":["2030-01-01T01:00:00+01:00"]}`, `{"times":["2030-01-01T00:00:00.000Z"]}`, ""},
		{
			"different instant", `{"time":"2030-01-01T00:00:00Z"}`, `{"time":"2030-01-01T00:00:01Z"}`,
			`time was "2030-01-01T00:00:00Z" and is now "2030-01-01T00:00:01Z"`,
		},
		{"member of any", `{"extra":{"a":1}}`, `{"extra":{"a":1,"b":2}}`, "extra.b was absent and is now 2"},
		{"null in any", `{"extra":[null]}`, `{"extra":[[]]}`, "extra[0] was null and is now []"},
		{"large integer", `{"extra":9007199254740993}`, `{"extra":9007199254740992}`, "extra was 9007199254740993 and is now 9007199254740992"},
		{"raw order and duplicates", `{"raw":{"a":0,"b":-0,"a":1e400}}`, `{"raw":{"b":0.0,"a":10e399}}`, ""},
		{"custom marshaler", `{"custom":{"Count":1,"old":1}}`, `{"custom":{"Count":1}}`, "custom.old was 1 and is now absent"},
		{"gained input", ``, `{"count":1}`, ""},
		{"lost input", `{"old":1}`, ``, ""},
		{"absent input", `{"count":1}`, ``, "count was 1 and is now absent"},
		{"other kind", `1`, `{}`, "the value was 1 and is now {}"},
		{"invalid text", `{"a":`, `{}`, "recorded input: a: invalid JSON at offset 5: unexpected EOF"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assertError(t, Compare[comparedInput](test.recorded, test.replayed), test.expected)
		})
	}
}

func TestCompareAtTopLevel(t *testing.T) {
	assertError(t, Compare[int]("", "0"), "the value was absent and is now 0")
	assertError(t, Compare[struct{}](`"a"`, ""), `the value was "a" and is now absent`)
	assertError(t, Compare[struct{}](`{"a":1}`, ""), "")
	assertError(t, Compare[*cart]("", "null"), "")
	assertError(t, Compare[[]int]("", "[]"), "")
	assertError(t, Compare[map[string]int]("", `{"a":1}`), "a was absent and is now 1")
}
