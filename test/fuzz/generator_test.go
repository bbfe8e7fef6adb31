package fuzz_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// generator turns a fuzzer's bytes into protocol messages. It fills every field by reflection, mostly with valid
// values that refer to each other, because raw bytes would rarely pass validation.
type generator struct {
	data []byte
	// invalidRate is the number of values in 256 that are malformed or extreme.
	invalidRate int
}

func newGenerator(data []byte) *generator {
	g := &generator{data: data}
	g.invalidRate = chooseOne(g, 0, 2, 8, 32)
	return g
}

var seedCount = flag.Int("seeds", 24, "number of random seed inputs for the targets that use a generator")

// addRandomSeeds gives a target inputs that are the same in every run.
func addRandomSeeds(f *testing.F, bytes int) {
	for seed := range *seedCount {
		data := make([]byte, bytes)
		_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data) // never fails
		f.Add(data)
	}
}

func (g *generator) isExhausted() bool { return len(g.data) == 0 }

func (g *generator) nextInt(bound int) int {
	if g.isExhausted() {
		return 0
	}
	index := int(g.data[0]) % bound
	g.data = g.data[1:]
	return index
}

func (g *generator) nextIsInvalid() bool { return g.nextInt(256) > 255-g.invalidRate }

func chooseOne[T any](g *generator, choices ...T) T { return choices[g.nextInt(len(choices))] }

var (
	runIDs       = []string{"a", "b", "c"}
	entityIDs    = []string{"@e@a", "@e@b", "@E@a"}
	invalidTexts = []string{
		"", "a", "@e@a", "@", "@@", "@e@", "a\x00", "a\x00b",
		"\xff", "a\xc3", "\n", "İ", "..", "/", "<b>%", "perdure.call", "{",
		strings.Repeat("x", 300), strings.Repeat("é", payloadBytes/2), strings.Repeat("x", payloadBytes+1),
	}
	extremeNumbers = []int64{
		-1, 0, 1, 7, 99, 256, 1e9, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64, 253402300799,
		-62135596800, 1e10,
	}
	durations = []time.Duration{
		time.Millisecond, time.Second, 0, 11 * time.Second, 5 * time.Minute, 25 * time.Hour,
	}
)

func (g *generator) generateText(field protoreflect.FieldDescriptor) string {
	if g.nextIsInvalid() {
		if g.nextInt(4) > 0 {
			return chooseOne(g, invalidTexts...)
		}
		raw := make([]byte, g.nextInt(12))
		for i := range raw {
			raw[i] = byte(g.nextInt(256))
		}
		return string(raw)
	}
	name, messageName := string(field.Name()), string(field.Parent().Name())
	isEntityMessage := strings.Contains(messageName, "Entity") || messageName == "SendSignalAction"
	switch {
	case name == "lock_set", name == "target_instance_id", name == "instance_id" && isEntityMessage:
		return chooseOne(g, entityIDs...)
	case strings.Contains(name, "instance_id"):
		return chooseOne(g, runIDs...)
	case name == "name", name == "operation":
		return chooseOne(g, "e", "f")
	case strings.Contains(name, "version"):
		return chooseOne(g, "", "", "", "1")
	case strings.HasSuffix(name, "_token"), name == "last_instance_key":
		return ""
	default:
		return chooseOne(g, "1", "2", `{"n":1}`)
	}
}

func (g *generator) generateNumber(bound int) int64 {
	if g.nextIsInvalid() {
		return chooseOne(g, extremeNumbers...)
	}
	return int64(g.nextInt(bound))
}

// generateMessage returns a message that g has filled.
func generateMessage[M any, P interface {
	*M
	proto.Message
}](g *generator) P {
	message := P(new(M))
	g.fillMessage(message.ProtoReflect(), 0)
	return message
}

func (g *generator) fillMessage(m protoreflect.Message, depth int) {
	const maxDepth = 6
	if depth > maxDepth {
		return
	}
	fields, oneofs := m.Descriptor().Fields(), m.Descriptor().Oneofs()
	for i := range oneofs.Len() {
		if choices := oneofs.Get(i).Fields(); !g.nextIsInvalid() {
			g.setField(m, choices.Get(g.nextInt(choices.Len())), depth)
		}
	}
	for i := range fields.Len() {
		if field := fields.Get(i); field.ContainingOneof() == nil && g.shouldSet(field) {
			g.setField(m, field, depth)
		}
	}
}

// shouldSet nearly always selects a required field, and rarely one that makes the engine return early.
func (g *generator) shouldSet(field protoreflect.FieldDescriptor) bool {
	switch field.Name() {
	case "name", "operation", "instance", "instance_id",
		"target_instance_id", "lock_set", "critical_section_id", "request_id",
		"actions", "id", "fire_at", "query", "count", "window", "orchestration_status", "instance_batch":
		return !g.nextIsInvalid()
	case "is_partial",
		"requires_history",
		"chunk_index",
		"failure_details",
		"inner_failure",
		"properties",
		"work_item_filters",
		"scheduled_time", "scheduled_start_timestamp", "limit", "carryover_events":
		return g.nextInt(8) == 7
	default:
		return g.nextInt(2) == 1
	}
}

func (g *generator) setField(m protoreflect.Message, field protoreflect.FieldDescriptor, depth int) {
	switch {
	case field.IsMap():
		entries := m.Mutable(field).Map()
		entries.Set(protoreflect.ValueOfString(g.generateText(field)).MapKey(),
			g.generateValue(field.MapValue(), entries.NewValue(), depth))
	case field.IsList():
		list := m.Mutable(field).List()
		for range 1 + g.nextInt(3) {
			list.Append(g.generateValue(field, list.NewElement(), depth))
		}
	default:
		m.Set(field, g.generateValue(field, m.NewField(field), depth))
	}
}

func (g *generator) generateValue(
	field protoreflect.FieldDescriptor, zero protoreflect.Value, depth int,
) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOf(g.generateText(field))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(g.nextInt(4) > 0)
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(g.generateNumber(min(field.Enum().Values().Len(), 6))))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(int32(g.generateNumber(4)))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOf(1 + g.generateNumber(4))
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOf(uint64(g.generateNumber(8)))
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(chooseOne(g, 1.5, math.NaN(), math.Inf(1)))
	case protoreflect.MessageKind:
		g.fillNested(field, zero.Message(), depth+1)
	}
	return zero
}

func (g *generator) fillNested(field protoreflect.FieldDescriptor, part protoreflect.Message, depth int) {
	switch known := part.Interface().(type) {
	case *wrapperspb.StringValue:
		known.Value = g.generateText(field)
	case *timestamppb.Timestamp:
		if proto.Merge(known, timestamppb.New(time.Now().Add(chooseOne(g, durations...)))); g.nextIsInvalid() {
			known.Seconds, known.Nanos = chooseOne(g, extremeNumbers...), int32(chooseOne(g, extremeNumbers...))
		}
	case *durationpb.Duration:
		if proto.Merge(known, durationpb.New(chooseOne(g, durations...))); g.nextIsInvalid() {
			known.Seconds, known.Nanos = chooseOne(g, extremeNumbers...), int32(chooseOne(g, extremeNumbers...))
		}
	default:
		g.fillMessage(part, depth)
	}
}
