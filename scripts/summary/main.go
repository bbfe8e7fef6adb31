// Command summary turns the output of `go test -json` back into that of plain
// `go test`, and fails if a test was skipped, which plain `go test` does not show.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := summarize(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

type event struct{ Action, Package, Test, Output string }

// summarize leaves it to the exit status of `go test` to report failures.
func summarize(in io.Reader, out io.Writer) error {
	held := map[string]map[string][]string{} // output by package and test, until the test's result is known
	var skipped []string
	for decoder := json.NewDecoder(in); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if held[e.Package] == nil {
			held[e.Package] = map[string][]string{}
		}
		tests := held[e.Package]
		switch e.Action {
		case "build-output":
			fmt.Fprint(out, e.Output)
		case "output":
			if e.Output != "PASS\n" && !strings.HasPrefix(e.Output, "=== ") {
				tests[e.Test] = append(tests[e.Test], e.Output)
			}
		case "pass", "fail", "skip":
			switch {
			case e.Test == "":
				printPackage(out, tests)
			case e.Action == "pass":
				delete(tests, e.Test)
			case e.Action == "skip":
				skipped = append(skipped, e.Package+"."+e.Test)
			}
		}
	}
	if len(skipped) > 0 {
		return fmt.Errorf("tests were skipped: %s", strings.Join(skipped, ", "))
	}
	return nil
}

// printPackage shows every test that did not pass, also one cut short by a crash, and then the closing line.
func printPackage(out io.Writer, tests map[string][]string) {
	closing := tests[""]
	delete(tests, "")
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		fmt.Fprint(out, strings.Join(tests[name], ""))
	}
	fmt.Fprint(out, strings.Join(closing, ""))
}
