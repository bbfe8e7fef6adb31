package feed

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
	"github.com/tidwall/gjson"
)

// jsonPath is a JSONPath query (RFC 9535). The zero value matches nothing.
type jsonPath struct {
	text  string
	query *jsonpath.Path
	// steps is non-nil for a path of only names and indexes, which gjson evaluates on the raw JSON. Decoding the unused
	// fields would dominate a count's run time.
	steps []string
}

func mustParsePath(text string) (p jsonPath) {
	if err := p.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return p
}

func (p *jsonPath) UnmarshalText(text []byte) error {
	query, err := jsonpath.Parse(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a JSON path such as $.user.id: %w", text, err)
	}
	*p = jsonPath{text: string(text), query: query, steps: getPlainSteps(query)}
	return nil
}

func getPlainSteps(query *jsonpath.Path) []string {
	steps := []string{}
	for _, segment := range query.Query().Segments() {
		if segment.IsDescendant() || len(segment.Selectors()) != 1 {
			return nil
		}
		if name, ok := segment.Selectors()[0].(spec.Name); ok {
			steps = append(steps, gjson.Escape(string(name)))
		} else if index, ok := segment.Selectors()[0].(spec.Index); ok && index >= 0 {
			steps = append(steps, strconv.Itoa(int(index)))
		} else {
			return nil
		}
	}
	return steps
}

func (p jsonPath) String() string { return p.text }

func (p jsonPath) isSet() bool { return p.query != nil }

// findMatches returns the matches in value, which must be valid JSON. A plain path that reaches null matches that null.
func (p jsonPath) findMatches(value gjson.Result) []gjson.Result {
	if !p.isSet() {
		return nil
	}
	if p.steps == nil {
		decoder := json.NewDecoder(strings.NewReader(value.Raw))
		decoder.UseNumber() // preserves the digits of a large id
		var decoded any
		_ = decoder.Decode(&decoded)                        // parseBody validated it
		matches, _ := json.Marshal(p.query.Select(decoded)) // decoded JSON always encodes
		return gjson.ParseBytes(matches).Array()
	}
	for _, step := range p.steps {
		if value.Type != gjson.Null {
			value = value.Get(step)
		}
	}
	if !value.Exists() {
		return nil
	}
	return []gjson.Result{value}
}

// newProjection returns a function that reduces an object to the members at which paths start, so that a large item is
// scanned once instead of once per path.
func newProjection(paths ...jsonPath) func(gjson.Result) gjson.Result {
	var names []string
	for _, p := range paths {
		if !p.isSet() {
			continue
		}
		if len(p.steps) == 0 || strings.Contains(p.steps[0], `\`) { // root, complex or escaped path
			return func(value gjson.Result) gjson.Result { return value }
		}
		names = append(names, p.steps[0])
	}
	return func(value gjson.Result) gjson.Result {
		if !value.IsObject() {
			return value
		}
		var members []string
		for name, member := range value.ForEach {
			if slices.Contains(names, name.Str) {
				members = append(members, name.Raw+":"+member.Raw)
			}
		}
		return gjson.Parse("{" + strings.Join(members, ",") + "}")
	}
}

// getScalar returns the single match as a string. JSON null yields "" with found true.
func (p jsonPath) getScalar(value gjson.Result) (text string, found bool, err error) {
	matches := p.findMatches(value)
	if len(matches) == 0 {
		return "", false, nil
	}
	if len(matches) > 1 || matches[0].Type == gjson.JSON {
		return "", true, fmt.Errorf("%s must be a single string or number, got an array or object", p)
	}
	return matches[0].String(), true, nil
}

// getList returns the elements if the single match is an array, and otherwise the matches.
func (p jsonPath) getList(value gjson.Result) ([]gjson.Result, error) {
	matches := p.findMatches(value)
	switch {
	case len(matches) == 1 && (matches[0].IsArray() || matches[0].Type == gjson.Null):
		return matches[0].Array(), nil
	case p.steps != nil:
		return nil, fmt.Errorf("the response has no array at %s", p)
	}
	return matches, nil
}
