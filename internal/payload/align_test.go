package payload

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// entry is the element type of the old version.
type entry struct {
	ID     int        `json:"id,omitempty"`
	Title  string     `json:"t,omitempty"`
	Status string     `json:"s,omitempty"`
	A      int        `json:"a,omitempty"`
	B      int        `json:"b,omitempty"`
	C      int        `json:"c,omitempty"`
	Lines  []lineItem `json:"lines,omitempty"`
}

// expandJSON turns the notation {t:'a'} into {"t":"a"}.
func expandJSON(text string) string {
	for _, name := range []string{"id", "lines", "sku", "t", "s", "a", "b", "c", "n", "x"} {
		text = strings.NewReplacer("{"+name+":", `{"`+name+`":`, ","+name+":", `,"`+name+`":`).Replace(text)
	}
	return strings.ReplaceAll(text, "'", `"`)
}

func TestSaveAlignsSliceElements(t *testing.T) {
	const ambiguous = "ambiguous"
	// The operation replaces the slice with expected minus the members x, or with updated.
	tests := []struct{ name, stored, updated, expected string }{
		{name: "append", stored: `[{a:1,x:1}]`, expected: `[{a:1,x:1},{a:2}]`},
		{name: "append duplicate", stored: `[{a:1,x:1}]`, expected: `[{a:1,x:1},{a:1}]`},
		{name: "insert duplicate", stored: `[{a:2},{a:1,x:1}]`, expected: `[{a:1},{a:2},{a:1,x:1}]`},
		{name: "delete", stored: `[{a:1,x:1},{a:2,x:2},{a:3,x:3}]`, expected: `[{a:1,x:1},{a:3,x:3}]`},
		{name: "sort", stored: `[{a:3,x:3},{a:1,x:1},{a:2}]`, expected: `[{a:1,x:1},{a:2},{a:3,x:3}]`},
		{name: "nil pointer", stored: `[{a:1,x:1},{a:2,x:2}]`, expected: `[null,{a:2,x:2}]`},
		{name: "modify with string", stored: `[{t:'a',a:1,b:1,x:1}]`, expected: `[{t:'a',a:2,b:2,x:1}]`},
		{name: "modify with most members", stored: `[{a:1,b:1,c:1,x:1}]`, expected: `[{a:1,b:1,c:2,x:1}]`},
		{name: "modify status", stored: `[{t:'a',s:'open',x:1}]`, expected: `[{t:'a',s:'done',x:1}]`},
		{name: "rename", stored: `[{t:'a',a:1,b:1,x:1}]`, expected: `[{t:'b',a:1,b:1,x:1}]`},
		{name: "modify all and sort", stored: `[{t:'a',a:1,x:1},{t:'b',a:2,x:2}]`, expected: `[{t:'b',a:3,x:2},{t:'a',a:4,x:1}]`},
		{name: "modify, move and append by id", stored: `[{id:1,t:'a',x:1},{id:2,x:2}]`, expected: `[{id:2,x:2},{id:3,t:'a'},{id:1,t:'b',x:1}]`},
		{name: "modify a duplicate", stored: `[{t:'a',x:1},{t:'a',x:2},{t:'a',x:3}]`, expected: `[{t:'a',x:1},{t:'a',a:1,x:2},{t:'a',x:3}]`},
		{name: "modify into a duplicate", stored: `[{t:'a',a:1,x:1},{t:'a',a:2,x:2}]`, expected: `[{t:'a',a:2,x:1},{t:'a',a:2,x:2}]`},
		{name: "delete interchangeable duplicate", stored: `[{a:1,x:1},{a:1,x:1}]`, expected: `[{a:1,x:1}]`},
		{name: "delete all duplicates", stored: `[{a:1,x:1},{a:1,x:2},{a:2,x:3}]`, expected: `[{a:2,x:3}]`},
		{name: "queue", stored: `[{t:'a',s:'open',x:1},{t:'b',s:'open',x:2}]`, expected: `[{t:'b',s:'open',x:2},{t:'c',s:'open'}]`},
		{name: "queue by id", stored: `[{id:1,a:1,b:1,x:1},{id:2,x:2}]`, expected: `[{id:2,x:2},{id:3,a:1,b:1}]`},
		{name: "replace without unknown fields", stored: `[{t:'a'},{t:'b',x:2}]`, expected: `[{t:'c'},{t:'b',x:2}]`},
		{name: "nested slice", stored: `[{lines:[{sku:'a',x:1},{sku:'b',x:2}],x:3}]`, expected: `[{lines:[{sku:'b',n:1,x:2}],x:3}]`},
		{name: "replace", stored: `[{t:'a',x:1}]`, updated: `[{t:'b'}]`, expected: ambiguous},
		{name: "replace with same status", stored: `[{t:'a',s:'open',x:1}]`, updated: `[{t:'b',s:'open'}]`, expected: ambiguous},
		{name: "different id", stored: `[{id:1,t:'a',a:1,x:1}]`, updated: `[{id:2,t:'a',a:1}]`, expected: ambiguous},
		{name: "common string", stored: `[{t:'a',s:'open',x:1},{t:'b',s:'open'}]`, updated: `[{t:'c',s:'open'},{t:'b',s:'open'}]`, expected: ambiguous},
		{name: "delete duplicate", stored: `[{a:1,x:1},{a:1,x:2}]`, updated: `[{a:1}]`, expected: ambiguous},
		{name: "increment or shift", stored: `[{a:1},{a:2,x:2}]`, updated: `[{a:2},{a:3}]`, expected: ambiguous},
		{name: "modify and move numbers", stored: `[{a:1,x:1},{a:2},{a:3}]`, updated: `[{a:2},{a:4},{a:3}]`, expected: ambiguous},
		{name: "rename and move", stored: `[{t:'a',a:7,x:1},{t:'b'}]`, updated: `[{t:'b'},{t:'c',a:7}]`, expected: ambiguous},
		{name: "conflicting strings", stored: `[{t:'a',s:'p',x:1},{t:'b',s:'q',x:2}]`, updated: `[{t:'b',s:'p'},{t:'a',s:'q'}]`, expected: ambiguous},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			updated, err := Decode[[]*entry](expandJSON(cmp.Or(test.updated, test.expected)))
			assertError(t, err, "")
			operation := func(entries *[]*entry) { *entries = updated }
			if test.expected != ambiguous {
				assertSaved(t, expandJSON(test.stored), operation, expandJSON(test.expected))
			} else if saved, err := applyOperation(t, expandJSON(test.stored), operation); !errors.Is(err, ErrAmbiguousMerge) {
				t.Errorf("Save returned %s, %v, expected ErrAmbiguousMerge", saved, err)
			}
		})
	}
}

func TestSaveAlignsLargeSlice(t *testing.T) {
	elements := make([]newEntry, 10000)
	for index := range elements {
		elements[index] = newEntry{Title: fmt.Sprint("title ", index), A: 1, Serial: index + 1}
	}
	stored, _ := Encode(elements)
	for index := range elements {
		elements[index].A++
	}
	slices.Reverse(elements)
	expected, _ := Encode(elements)
	saved, err := applyOperation(t, stored, func(entries *[]entry) {
		for index, element := range elements {
			(*entries)[index] = element.entry
		}
	})
	if err != nil || saved != expected {
		t.Errorf("Save returned %.200s, %v, expected %.200s", saved, err, expected)
	}
}

func TestAmbiguousMergeNamesPathAndField(t *testing.T) {
	_, err := applyOperation(t, `{"items":[{"sku":"a"},{"sku":"b","discount":1}]}`, func(c *cart) { c.Items[1].SKU = "c" })
	assertError(t, err, `items[1]: ambiguous merge: cannot preserve unknown field "discount": cannot determine whether the element was modified or replaced`)
	_, err = applyOperation(t, `[{"lines":[{"sku":"a","x":1}]},{"lines":[{"sku":"a"}]}]`, func(entries *[]entry) { *entries = (*entries)[1:] })
	assertError(t, err, `[0]: ambiguous merge: cannot preserve unknown field "lines.x": cannot determine which of several equal elements was removed or modified`)
}

// newEntry is the element type of the new version. Serial identifies the
// element for the test, and is 0 in an element that the old version has created.
type newEntry struct {
	entry
	Serial int `json:"serial,omitempty"`
}

// entryGenerator creates entries whose identity shows in the given members.
type entryGenerator struct {
	random          *rand.Rand
	hasID, hasTitle bool
	count           int
}

func (g *entryGenerator) generateEntry() entry {
	g.count++
	generated := entry{Status: pickRandom(g.random, []string{"open", "done"}), A: g.random.IntN(1000), B: g.random.IntN(3)}
	if g.hasID {
		generated.ID = g.count
	}
	if g.hasTitle {
		generated.Title = fmt.Sprint("title ", g.count)
	}
	return generated
}

// editEntries applies one random edit that reads and writes only the fields of entry.
func (g *entryGenerator) editEntries(entries []newEntry) []newEntry {
	if len(entries) == 0 {
		return append(entries, newEntry{entry: g.generateEntry()})
	}
	index := g.random.IntN(len(entries))
	switch g.random.IntN(7) {
	case 0:
		return append(entries, newEntry{entry: g.generateEntry()})
	case 1:
		return slices.Insert(entries, index, newEntry{entry: g.generateEntry()})
	case 2:
		return slices.Delete(entries, index, index+1)
	case 3:
		slices.SortStableFunc(entries, func(left, right newEntry) int { return cmp.Compare(left.A, right.A) })
	case 4:
		entries[index].A += 1 + g.random.IntN(1000)
	case 5:
		entries[index].Status = pickRandom(g.random, []string{"open", "done", "held"})
	default:
		for index := range entries {
			entries[index].B++
		}
	}
	return entries
}

func TestRandomEditsNeverLoseOrMoveUnknownFields(t *testing.T) {
	const trialCount = 2000
	tests := []struct {
		name                string
		hasID, hasTitle     bool
		editCount           int
		maxAmbiguousPercent int
	}{
		{name: "id", hasID: true, editCount: 4, maxAmbiguousPercent: 15},
		{name: "unique string", hasTitle: true, editCount: 4, maxAmbiguousPercent: 35},
		{name: "unique string and one edit", hasTitle: true, editCount: 1, maxAmbiguousPercent: 0},
		{name: "no identifier and one edit", editCount: 1, maxAmbiguousPercent: 10},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			generator := entryGenerator{random: rand.New(rand.NewPCG(4, 4)), hasID: test.hasID, hasTitle: test.hasTitle}
			ambiguousCount := 0
			for range trialCount {
				expected := make([]newEntry, 1+generator.random.IntN(6))
				for index := range expected {
					expected[index] = newEntry{entry: generator.generateEntry(), Serial: generator.count}
				}
				stored, err := Encode(expected)
				assertError(t, err, "")
				for range test.editCount {
					expected = generator.editEntries(expected)
				}
				saved, err := applyOperation(t, stored, func(entries *[]entry) {
					*entries = []entry{}
					for _, element := range expected {
						*entries = append(*entries, element.entry)
					}
				})
				if errors.Is(err, ErrAmbiguousMerge) {
					ambiguousCount++
					continue
				}
				if expectedText, _ := Encode(expected); err != nil || saved != expectedText {
					t.Fatalf("Save:\n  stored %s\n     got %s, %v\nexpected %s", stored, saved, err, expectedText)
				}
			}
			t.Logf("%d of %d merges are ambiguous", ambiguousCount, trialCount)
			if 100*ambiguousCount > test.maxAmbiguousPercent*trialCount {
				t.Errorf("%d of %d merges are ambiguous, expected at most %d%%", ambiguousCount, trialCount, test.maxAmbiguousPercent)
			}
		})
	}
}
