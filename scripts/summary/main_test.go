package main

import (
	"strings"
	"testing"
)

const (
	passing = `{"Action":"output","Package":"p","Test":"TestA","Output":"noise\n"} {"Action":"pass","Package":"p","Test":"TestA"}`
	closing = `{"Action":"output","Package":"p","Output":"closing line\n"} {"Action":"pass","Package":"p"}`
	reason  = `{"Action":"output","Package":"p","Test":"TestB","Output":"reason\n"}`
)

func TestSummarizeShowsFailuresAndRejectsSkips(t *testing.T) {
	for name, c := range map[string]struct {
		events, expected string
		fails            bool
	}{
		"pass":     {passing + closing, "closing line\n", false},
		"no tests": {`{"Action":"skip","Package":"p"}`, "", false},
		"crash":    {passing + reason + closing, "reason\nclosing line\n", false},
		"skip":     {reason + `{"Action":"skip","Package":"p","Test":"TestB"}` + closing, "reason\nclosing line\n", true},
	} {
		var out strings.Builder
		if err := summarize(strings.NewReader(c.events), &out); out.String() != c.expected || (err != nil) != c.fails {
			t.Errorf("%s: actual %q, %v", name, &out, err)
		}
	}
}
