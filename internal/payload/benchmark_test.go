package payload

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func generateCart(itemCount int) cart {
	generated := cart{Count: 1}
	for index := range itemCount {
		generated.Items = append(generated.Items, lineItem{SKU: fmt.Sprintf("product-%08d", index), Quantity: 1 + index%9})
	}
	return generated
}

func runBenchmark(b *testing.B, name string, function func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := function(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func runCodecBenchmarks[T any](b *testing.B, name string, value T) {
	text, err := Encode(value)
	if err != nil {
		b.Fatal(err)
	}
	runBenchmark(b, name+"/Marshal", func() error {
		copied := value
		data, err := json.Marshal(&copied)
		text = string(data)
		return err
	})
	runBenchmark(b, name+"/Encode", func() (err error) {
		text, err = Encode(value)
		return err
	})
	runBenchmark(b, name+"/Unmarshal", func() error { return json.Unmarshal([]byte(text), new(T)) })
	runBenchmark(b, name+"/Decode", func() error {
		_, err := Decode[T](text)
		return err
	})
}

// largeItemCount gives about 1 MB of JSON.
const largeItemCount = 32000

func BenchmarkCodec(b *testing.B) {
	runCodecBenchmarks(b, "int", 12345)
	runCodecBenchmarks(b, "small", generateCart(3).Items)
	runCodecBenchmarks(b, "large", generateCart(largeItemCount).Items)
	text, _ := Encode(generateCart(largeItemCount))
	untyped, _ := Decode[any](text)
	runCodecBenchmarks(b, "largeAny", untyped)
}

func BenchmarkState(b *testing.B) {
	for _, itemCount := range []int{3, largeItemCount} {
		known, _ := Encode(generateCart(itemCount))
		unknown := strings.ReplaceAll(known, `"n":`, `"discount":1,"n":`)
		runBenchmark(b, fmt.Sprint(itemCount, "/UnmarshalAndMarshal"), func() error {
			var value cart
			if err := json.Unmarshal([]byte(known), &value); err != nil {
				return err
			}
			_, err := json.Marshal(&value)
			return err
		})
		for _, variant := range []struct{ name, stored string }{{name: "Known", stored: known}, {name: "Unknown", stored: unknown}} {
			var state *State[cart]
			loadState := func() (err error) {
				state, err = LoadState[cart](variant.stored, nil)
				return err
			}
			runBenchmark(b, fmt.Sprint(itemCount, "/Load", variant.name), loadState)
			if err := loadState(); err != nil {
				b.Fatal(err)
			}
			runBenchmark(b, fmt.Sprint(itemCount, "/Save", variant.name), func() error {
				state.Value().Items[1].Quantity++
				_, err := state.Save()
				return err
			})
		}
	}
}

func BenchmarkChecks(b *testing.B) {
	for _, itemCount := range []int{3, largeItemCount} {
		text, _ := Encode(generateCart(itemCount))
		equal := strings.Clone(text)
		recorded := strings.ReplaceAll(text, `"n":`, `"discount":1,"n":`)
		runBenchmark(b, fmt.Sprint(itemCount, "/CompareEqual"), func() error { return Compare[cart](equal, text) })
		runBenchmark(b, fmt.Sprint(itemCount, "/CompareLostField"), func() error { return Compare[cart](recorded, text) })
		runBenchmark(b, fmt.Sprint(itemCount, "/Validate"), func() error { return Validate(Schema[cart](), text) })
	}
}
