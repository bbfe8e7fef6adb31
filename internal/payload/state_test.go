package payload

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// assertError checks the message of err. An empty expected message requires nil.
func assertError(t *testing.T, err error, expected string) {
	t.Helper()
	var actual string
	if err != nil {
		actual = err.Error()
	}
	if actual != expected {
		t.Errorf("error:\n     got %s\nexpected %s", actual, expected)
	}
}

// applyOperation loads stored, runs operation and saves. It checks that the
// value after Save equals that of a new load.
func applyOperation[S any](t *testing.T, stored string, operation func(*S), droppedFields ...string) (string, error) {
	t.Helper()
	state, err := LoadState[S](stored, droppedFields)
	if err != nil {
		t.Fatalf("LoadState(%s): %v", stored, err)
	}
	operation(state.Value())
	saved, err := state.Save()
	if err != nil {
		return "", err
	}
	reloaded, err := LoadState[S](saved, droppedFields)
	if err != nil {
		t.Fatalf("LoadState(%s): %v", saved, err)
	}
	if !reflect.DeepEqual(state.Value(), reloaded.Value()) {
		t.Errorf("value after Save is %+v, expected %+v", state.Value(), reloaded.Value())
	}
	return saved, nil
}

func assertSaved[S any](t *testing.T, stored string, operation func(*S), expected string, droppedFields ...string) {
	t.Helper()
	saved, err := applyOperation(t, stored, operation, droppedFields...)
	if err != nil || saved != expected {
		t.Errorf("Save of %s:\n     got %s, %v\nexpected %s", stored, saved, err, expected)
	}
}

func changeNothing[S any](*S) {}

type lineItem struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"n,omitempty"`
}

type cart struct {
	Count   int                 `json:"count,omitempty"`
	Main    lineItem            `json:"main,omitzero"`
	Gift    *lineItem           `json:"gift,omitempty"`
	Items   []lineItem          `json:"items,omitempty"`
	ByName  map[string]lineItem `json:"byName,omitempty"`
	ByIndex map[int]*lineItem   `json:"byIndex,omitempty"`
	Slots   [2]lineItem         `json:"slots,omitzero"`
	Extra   any                 `json:"extra,omitempty"`
}

func TestSavePreservesUnknownFields(t *testing.T) {
	increment := func(c *cart) { c.Count++ }
	tests := []struct {
		name      string
		stored    string
		operation func(*cart)
		expected  string
	}{
		{"no state", "", changeNothing[cart], `{}`},
		{"null state", "null", increment, `{"count":1}`},
		{"no change", ` { "x" : 1.50, "COUNT": 2 } `, changeNothing[cart], ` { "x" : 1.50, "COUNT": 2 } `},
		{"top level", `{"x":12345678901234567890,"count":1,"\u0079":"<"}`, increment, `{"count":2,"x":12345678901234567890,"\u0079":"<"}`},
		{"different case is known", `{"COUNT":1,"x":1}`, func(c *cart) { c.Count = 0 }, `{"x":1}`},
		{"explicit zero is known", `{"count":0,"gift":null,"x":1}`, increment, `{"count":1,"x":1}`},
		{"nested struct", `{"MAIN":{"sku":"a","x":1}}`, func(c *cart) { c.Main.SKU = "b" }, `{"main":{"sku":"b","x":1}}`},
		{"struct that stays omitted", `{"main":{"x":1}}`, increment, `{"count":1,"main":{"x":1}}`},
		{"struct that becomes omitted", `{"main":{"sku":"a","x":1}}`, func(c *cart) { c.Main.SKU = "" }, `{"main":{"x":1}}`},
		{"array that stays omitted", `{"slots":[{},{"x":1}]}`, increment, `{"count":1,"slots":[{},{"x":1}]}`},
		{"pointer", `{"gift":{"sku":"a","x":1}}`, func(c *cart) { c.Gift.Quantity = 1 }, `{"gift":{"sku":"a","n":1,"x":1}}`},
		{"nil pointer", `{"gift":{"sku":"a","x":1}}`, func(c *cart) { c.Gift = nil }, `{}`},
		{"nil slice", `{"items":[{"sku":"a","x":1}]}`, func(c *cart) { c.Items = nil }, `{}`},
		{
			"deleted map entry", `{"byName":{"a":{"sku":"a","x":1},"A":{"sku":"b","x":2}}}`,
			func(c *cart) { delete(c.ByName, "a") }, `{"byName":{"A":{"sku":"b","x":2}}}`,
		},
		{"normalized map key", `{"byIndex":{"07":{"sku":"a","x":1}}}`, increment, `{"count":1,"byIndex":{"7":{"sku":"a","x":1}}}`},
		{"nil map value", `{"byIndex":{"7":{"sku":"a","x":1}}}`, func(c *cart) { c.ByIndex[7] = nil }, `{"byIndex":{"7":null}}`},
		{
			"interface has no unknown members", `{"extra":{"b":9007199254740993,"a":1},"x":1}`,
			func(c *cart) { delete(c.Extra.(map[string]any), "a") }, `{"extra":{"b":9007199254740993},"x":1}`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { assertSaved(t, test.stored, test.operation, test.expected) })
	}
}

func TestSaveDoesNotRestoreNilEmbeddedPointer(t *testing.T) {
	type Details struct {
		Note string
		Main lineItem `json:",omitzero"`
	}
	type order struct{ *Details }
	const stored = `{"Note":"a","Main":{"x":1}}`
	assertSaved(t, stored, func(o *order) { o.Details = nil }, `{}`)
	assertSaved(t, stored, func(o *order) { o.Note = "b" }, `{"Note":"b","Main":{"x":1}}`)
}

func TestSaveKeepsFallbackMembersInTheirMap(t *testing.T) {
	type order struct {
		Count  int
		Others map[string]lineItem `json:",embed"`
	}
	assertSaved(t, `{"a":{"sku":"a"},"b":{"sku":"b","x":1}}`, func(o *order) { delete(o.Others, "a") }, `{"Count":0,"b":{"sku":"b","x":1}}`)
}

func TestSaveDecodesValueAgain(t *testing.T) {
	type session struct {
		Time        time.Time
		Left, Right *int
		Extra       any
		cache       int
	}
	state, err := LoadState[session]("", nil)
	assertError(t, err, "")
	shared := new(1)
	*state.Value() = session{
		Time:  time.Date(2030, 1, 2, 3, 4, 5, 0, time.FixedZone("named", 5400)),
		Left:  shared,
		Right: shared,
		Extra: lineItem{SKU: "a", Quantity: 1},
		cache: 1,
	}
	first, err := state.Save()
	assertError(t, err, "")
	if value := state.Value(); value.cache != 0 || value.Left == value.Right || value.Time.Location().String() == "named" {
		t.Errorf("value after Save is %+v, expected a decoded value", value)
	}
	// Extra is now a map, which encodes its members in another order.
	state.Value().cache = 2
	second, err := state.Save()
	if err != nil || second != first || state.Value().cache != 0 {
		t.Errorf("second Save returned %s, %v with cache=%d, expected %s with cache=0", second, err, state.Value().cache, first)
	}
}

type statusError struct{ Code int }

func (statusError) Error() string { return "status" }

// asymmetric encodes as a string but decodes from an object.
type asymmetric struct{ Code int }

func (asymmetric) MarshalJSON() ([]byte, error) { return []byte(`"text"`), nil }

func TestSaveRejectsUnreadableState(t *testing.T) {
	type job struct {
		Cause error
		Codes []asymmetric
	}
	_, err := applyOperation(t, "", func(j *job) { j.Cause = errors.New("failed") })
	assertError(t, err, "Cause: type errors.errorString encodes as {} because field s is unexported; export the field or implement json.Marshaler")
	_, err = applyOperation(t, "", func(j *job) { j.Cause = statusError{Code: 1} })
	assertError(t, err, `encoded state does not decode: Cause: expected null (the Go type is a non-empty interface or has no JSON representation), got {"Code":1}`)
	_, err = applyOperation(t, `{"x":1}`, func(j *job) { j.Codes = make([]asymmetric, 1) })
	assertError(t, err, `encoded state does not decode: Codes[0]: expected an object, got "text"`)
}

func TestLoadStateRejectsInvalidInput(t *testing.T) {
	_, err := LoadState[cart](`{"count":"1"}`, nil)
	assertError(t, err, `count: expected an integer (int64), got "1"`)
	_, err = LoadState[cart](`{}`, []string{"count"})
	assertError(t, err, `dropped field "count": type payload.cart still has the field "count"`)
}

// account migrates the member "cents" to Balance.
type account struct {
	Balance int `json:"balance"`
}

func (a *account) UnmarshalJSON(data []byte) error {
	var members struct{ Balance, Cents int }
	err := json.Unmarshal(data, &members)
	a.Balance = members.Balance + members.Cents
	return err
}

// sortedItems sorts its elements and removes those without a SKU when it is decoded.
type sortedItems []lineItem

func (s *sortedItems) UnmarshalJSON(data []byte) error {
	var items []lineItem
	err := json.Unmarshal(data, &items)
	slices.SortFunc(items, func(left, right lineItem) int { return strings.Compare(left.SKU, right.SKU) })
	*s = slices.DeleteFunc(items, func(item lineItem) bool { return item.SKU == "" })
	return err
}

// optional encodes as its value.
type optional[T any] struct{ Value T }

func (o optional[T]) MarshalJSON() ([]byte, error)     { return json.Marshal(o.Value) }
func (o *optional[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &o.Value) }

// withTotal adds a computed member to its encoding.
type withTotal struct{ Count int }

func (w withTotal) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]int{"Count": w.Count, "total": 2 * w.Count})
}

func TestSaveWithCustomMethods(t *testing.T) {
	assertSaved(t, `{"x":1,"cents":5,"y":2}`, func(a *account) { a.Balance++ }, `{"balance":6,"x":1,"y":2}`)
	assertSaved(t, `{"cents":5}`, changeNothing[account], `{"cents":5}`)
	assertSaved(t, `{"cents":5,"x":1}`, changeNothing[account], `{"balance":5,"x":1}`, "cents")
	assertSaved(t, `[{"cents":5,"x":1}]`, func(a *[]account) { *a = append(*a, account{}) }, `[{"balance":5,"x":1},{"balance":0}]`)
	assertSaved(t, `{"Count":1,"total":2,"x":1}`, func(w *withTotal) { w.Count++ }, `{"Count":2,"total":4,"x":1}`)
	assertSaved(t, `[{"sku":"b","x":2},{"sku":"","x":3},{"sku":"a","x":1}]`, func(s *sortedItems) { (*s)[0].Quantity = 1 },
		`[{"sku":"a","n":1,"x":1},{"sku":"b","x":2}]`)
	assertSaved(t, `{"SKU":"a","n":0,"value":1}`, func(o *optional[lineItem]) { o.Value.Quantity = 1 }, `{"sku":"a","n":1,"value":1}`)
	assertSaved(t, `{"sku":"a","n":1,"x":1}`, func(o *optional[lineItem]) { o.Value.Quantity = 0 }, `{"sku":"a","x":1}`)
	assertSaved(t, `{"b":{"sku":"b","x":2},"a":{"sku":"a","x":1}}`, func(o *optional[map[string]lineItem]) { delete(o.Value, "a") },
		`{"b":{"sku":"b","x":2}}`)
}

// keySet encodes its keys in random order.
type keySet map[string]bool

func (k keySet) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Collect(maps.Keys(k))) }

func (k *keySet) UnmarshalJSON(data []byte) error {
	var keys []string
	err := json.Unmarshal(data, &keys)
	*k = keySet{}
	for _, key := range keys {
		(*k)[key] = true
	}
	return err
}

func TestSaveWithNondeterministicMarshaler(t *testing.T) {
	type tagged struct{ Tags keySet }
	saved, err := applyOperation(t, `{"Tags":["a","b","c","d"],"x":1}`, func(o *optional[tagged]) { o.Value.Tags["e"] = true })
	if err != nil || !strings.HasSuffix(saved, `],"x":1}`) {
		t.Errorf("Save returned %s, %v, expected the member x", saved, err)
	}
}

func TestSaveRemovesDroppedFields(t *testing.T) {
	dropped := []string{"legacy", "items.discount", "byIndex.discount"}
	tests := []struct{ stored, expected string }{
		{`{ "count": 1, "discount": 2 }`, `{ "count": 1, "discount": 2 }`},
		{` { "legacy": 1, "x": 1.0 , "LEGACY": 2, "count": 1, "legacy": 3 } `, ` { "x": 1.0, "count": 1 } `},
		{`{"legacy":{"a":1}}`, `{}`},
		{`{"Items":[{"discount":1,"sku":"a"}, {"x":1}, null]}`, `{"Items":[{"sku":"a"}, {"x":1}, null]}`},
		{`{"byIndex":{"1":{"discount":1,"legacy":2}}}`, `{"byIndex":{"1":{"legacy":2}}}`},
	}
	for _, test := range tests {
		assertSaved(t, test.stored, changeNothing[cart], test.expected, dropped...)
	}
	// A dropped field cannot make a replacement ambiguous.
	assertSaved(t, `{"legacy":1,"x":1,"items":[{"sku":"a","discount":1}]}`, func(c *cart) { c.Items[0].SKU = "b" },
		`{"items":[{"sku":"b"}],"x":1}`, dropped...)
}

func TestCheckDroppedField(t *testing.T) {
	const syntax = `; expected JSON names separated by dots, such as "items.discount"`
	tests := map[string]string{
		"legacy":           "",
		"items.discount":   "",
		"byIndex.discount": "",
		"SLOTS.discount":   "",
		"":                 `segment 1 is ""` + syntax,
		"items..a":         `segment 2 is ""` + syntax,
		"items[].a":        `segment 1 is "items[]"` + syntax,
		"missing.a":        `type payload.cart has no field "missing"`,
		"count.a":          `the parent of "a" has type int, which does not encode as a struct`,
		"extra.a":          `the parent of "a" has type interface {}, which does not encode as a struct`,
		"gift.SKU":         `type payload.lineItem still has the field "sku"`,
	}
	for path, expected := range tests {
		if expected != "" {
			expected = fmt.Sprintf("dropped field %q: %s", path, expected)
		}
		assertError(t, CheckDroppedField[cart](path), expected)
	}
	assertError(t, CheckDroppedField[time.Time]("a"), `dropped field "a": the parent of "a" has type time.Time, which does not encode as a struct`)
	assertError(t, CheckDroppedField[recursiveSlice]("a"),
		`dropped field "a": the parent of "a" has type payload.recursiveSlice, which does not encode as a struct`)
}

type recursiveSlice []recursiveSlice
