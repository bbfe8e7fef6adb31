package payload

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestSchemaText(t *testing.T) {
	type tree struct {
		Tries    int8 `json:",string"`
		Children map[uint16][]*tree
	}
	const expected = `[{"k":"struct","f":[{"n":"Tries","t":1},{"n":"Children","t":2}]},{"k":"int","s":8,"q":true},` +
		`{"k":"map","y":3,"e":4},{"k":"uint","s":16,"q":true},{"k":"slice","e":0}]`
	if actual := Schema[tree](); actual != expected {
		t.Errorf("Schema is %s, expected %s", actual, expected)
	}
}

func TestValidate(t *testing.T) {
	type settings struct {
		Tries  int
		Level  uint8
		Ratio  float32
		Quoted bool `json:",string"`
		Data   []byte
		Custom failingCodec
		Key    lowercaseKey
		Items  []lineItem
	}
	tests := map[string]string{
		``:                              "",
		`{"x":1,"Custom":[1],"Key":""}`: "",
		`{"Tries":"3"}`:                 `Tries: expected an integer (int64), got "3"`,
		`{"level":256}`:                 "level: expected a non-negative integer (uint8), got 256",
		`{"Ratio":1e39}`:                "Ratio: expected a number (float32), got 1e39",
		`{"Quoted":true}`:               "Quoted: expected a boolean inside a string, got true",
		`{"Data":"!"}`:                  `Data: expected a base64 string, got "!"`,
		`{"Key":1}`:                     "Key: expected a string, got 1",
		`{"Items":[{"sku":[]}]}`:        "Items[0].sku: expected a string, got []",
		`[]`:                            "expected an object, got []",
		`text`:                          "invalid JSON at offset 1: invalid character 'e' in literal true (expecting 'r')",
	}
	for text, expected := range tests {
		assertError(t, Validate(Schema[settings](), text), expected)
	}
}

func TestValidateIgnoresMalformedSchema(t *testing.T) {
	for _, schema := range []string{
		``, `{`, `null`, `[]`, `[null]`, `[{}]`, `{"k":"int"}`, `[{"k":"int","s":7}]`, `[{"k":"float"}]`, `[{"k":"future"}]`,
		`[{"k":"slice","e":1}]`, `[{"k":"map","y":-1}]`, `[{"k":"struct","f":[{"n":"a","t":9}]}]`, `[{"k":"array","s":-1}]`,
		strings.Repeat("[", 100000),
		`[{"k":"null"}` + strings.Repeat(" ", maxSchemaLength) + `]`,
	} {
		for _, text := range []string{`1.5`, `[1]`, `{"a":1}`} {
			if err := Validate(schema, text); err != nil {
				t.Errorf("Validate(%.40s, %s) = %v, expected nil", schema, text, err)
			}
		}
		assertError(t, Validate(schema, "tru"), "invalid JSON at offset 3: unexpected EOF")
	}
}

func TestValidateLimitsDepth(t *testing.T) {
	err := Validate(Schema[recursiveSlice](), strings.Repeat("[", 1<<20))
	if err == nil || !strings.HasSuffix(err.Error(), "exceeded max depth") {
		t.Errorf("error is %v, expected the depth limit", err)
	}
}

var sampleLiterals = []string{
	`null`, `true`, `false`, `0`, `-0`, `1`, `-1`, `127`, `128`, `256`, `1.0`, `1e2`, `1e39`, `1e400`, `9223372036854775808`,
	`""`, `"a"`, `"1"`, `"-1"`, `"+1"`, `"01"`, `" 1"`, `"1.5"`, `"300"`, `"0x1p2"`, `"NaN"`, `"true"`, `"null"`, `"\u0031"`,
	`"\"a\""`, `"\"a\" "`, `"\"\\ud800\""`, `"AQ=="`, `"AQ"`, `"A\nQ=="`, `"2030-01-02T03:04:05Z"`, `"2030-01-02T3:04:05,5+01:00"`,
	`"\ud800"`, "\"\xff\"", `[]`, `{}`, `tru`, `1,`,
}

var sampleNames = []string{"a", "A", "b", "B", "k", "\u212a", "a_", "1", "-1", "300", "null", "true", "1.5", "2030-01-02T03:04:05Z"}

func pickRandom[T any](random *rand.Rand, choices []T) T {
	return choices[random.IntN(len(choices))]
}

// generateType returns a type without custom unmarshalers that can fail.
func generateType(random *rand.Rand, depth int) reflect.Type {
	scalars := []any{
		false, 0, int8(0), uint8(0), uint64(0), float32(0), 0.0, "", json.Number(""), time.Time{}, time.Second,
		lowercaseKey{}, verbatim(""), nullRejecting{}, complex(0, 0),
	}
	keyType := reflect.TypeOf(pickRandom(random, scalars))
	switch choice := random.IntN(10); {
	case depth == 0 || choice < 2:
		if keyType == reflect.TypeFor[nullRejecting]() {
			return pickRandom(random, []reflect.Type{anyType, rawMessageType, reflect.TypeFor[error](), reflect.TypeFor[[]byte]()})
		}
		return keyType
	case choice == 2:
		return reflect.PointerTo(generateType(random, depth-1))
	case choice == 3:
		return reflect.SliceOf(generateType(random, depth-1))
	case choice == 4:
		return reflect.ArrayOf(random.IntN(3), generateType(random, depth-1))
	case choice == 5:
		keyType = pickRandom(random, []reflect.Type{keyType, keyType, anyType, reflect.PointerTo(keyType)})
		return reflect.MapOf(keyType, generateType(random, depth-1))
	}
	var fields []reflect.StructField
	for _, name := range []string{"A", "B", "K"}[:1+random.IntN(3)] {
		tag := pickRandom(random, []string{"", "", "", "a", "b", "a'x", "1'", "-", "-,"}) +
			pickRandom(random, []string{"", "", ",string", ",omitempty,string", ",case:strict", ",case:ignore", ",embed"})
		fields = append(fields, reflect.StructField{Name: name, Type: generateType(random, depth-1), Tag: reflect.StructTag(fmt.Sprintf("json:%q", tag))})
	}
	return reflect.StructOf(fields)
}

// generateText returns JSON, sometimes invalid, that mostly has the shape of info.
func generateText(random *rand.Rand, info *typeInfo) string {
	info = info.dereferencePointers()
	if random.IntN(10) == 0 || info.hasMarshaler || (info.element == nil && info.kind != reflect.Struct) {
		return pickRandom(random, sampleLiterals)
	}
	parts := make([]string, random.IntN(3))
	for index := range parts {
		name := pickRandom(random, sampleNames)
		memberType := info.element
		if info.kind == reflect.Struct {
			memberType = getTypeInfo(anyType)
			if len(info.fields) > 0 {
				field := pickRandom(random, info.fields)
				memberType = field.info
				name = pickRandom(random, []string{name, field.name, field.name})
			}
		}
		parts[index] = generateText(random, memberType)
		if info.kind == reflect.Struct || info.kind == reflect.Map {
			parts[index] = `"` + name + `":` + parts[index]
		}
	}
	if info.kind == reflect.Struct || info.kind == reflect.Map {
		return "{" + strings.Join(parts, ",") + "}"
	}
	return "[" + strings.Join(parts, ",") + "]"
}

// assertValidateAgrees compares Validate with encoding/json itself, because
// Decode calls the validator. It returns whether text is valid.
func assertValidateAgrees(t *testing.T, info *typeInfo, text string) bool {
	t.Helper()
	validateError := Validate(info.getSchema().text, text)
	decodeError := decodePointer(text, reflect.New(info.goType).Interface(), info)
	if (validateError == nil) != (decodeError == nil) {
		t.Fatalf("type %s, text %s:\nValidate: %v\n  Decode: %v", info.goType, text, validateError, decodeError)
	}
	if validateError != nil && json.Unmarshal([]byte(text), reflect.New(info.goType).Interface()) == nil {
		message := validateError.Error()
		if !strings.Contains(message, "array has more than") && !strings.Contains(message, "invalid JSON") && !strings.Contains(text, "1e400") {
			t.Fatalf("type %s, text %s: json.Unmarshal succeeds, but Validate returns %v", info.goType, text, validateError)
		}
	}
	return validateError == nil
}

func TestValidateAgreesWithDecode(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	counts := map[bool]int{}
	for range 1000 {
		info := getTypeInfo(generateType(random, 1+random.IntN(3)))
		for range 30 {
			counts[assertValidateAgrees(t, info, generateText(random, info))]++
		}
	}
	if counts[true] < 5000 || counts[false] < 5000 {
		t.Errorf("%d texts are valid and %d invalid, expected at least 5000 of each", counts[true], counts[false])
	}
}

func TestValidateAgreesWithDecodeForEmbeddedStructs(t *testing.T) {
	type Deep struct{ A, B, K bool }
	type Left struct {
		Deep
		A int
		B int `json:"B"`
	}
	type Right struct {
		Deep
		A, B string
	}
	type unexported struct{ K int }
	type Recursive struct {
		*Recursive
		A int
	}
	random := rand.New(rand.NewPCG(3, 3))
	for _, value := range []any{
		Left{},
		Recursive{},
		struct {
			Left
			*Right
		}{},
		struct{ *unexported }{},
		struct {
			unexported `json:"a"`
		}{},
		struct{ time.Duration }{},
	} {
		info := getTypeInfo(reflect.TypeOf(value))
		for range 1000 {
			assertValidateAgrees(t, info, generateText(random, info))
		}
	}
}
