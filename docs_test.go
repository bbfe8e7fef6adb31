package perdure_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var (
	goBlock     = regexp.MustCompile("(?ms)^```go\n(.*?)^```$")
	testName    = regexp.MustCompile(`\b(Test|Fuzz)[A-Z]\w*`)
	docsImports = []string{
		"context", "encoding/json", "errors", "fmt", "os", "testing", "time",
		"github.com/perdure-dev/perdure", "github.com/perdure-dev/perdure/perduretest",
	}
)

// The blocks of both pages make one program with its tests. Each becomes a
// file, and gets the package clause and the imports that the page leaves out.
func TestDocsCodeCompilesAndPasses(t *testing.T) {
	dir, args := t.TempDir(), []string{"test", "-v", "-skip=StillReplay"} // that one needs the reader's own file
	write := func(name, source string) {
		args = append(args, filepath.Join(dir, name))
		testbed.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(source), 0o600))
	}
	for page, suffix := range map[string]string{"guide": ".go", "testing": "_test.go"} {
		text := strings.ReplaceAll(string(must(os.ReadFile("docs/"+page+".md"))), "\r\n", "\n")
		for i, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			code, line := text[at[2]:at[3]], 1+strings.Count(text[:at[2]], "\n")
			write(fmt.Sprint(page, i, suffix), fmt.Sprintf("%s//line %s.md:%d\n%s", buildPreamble(code), page, line, code))
		}
	}
	write("main_test.go", "package main\nfunc Example() {\nmain()\n// Output: Hello, Ada\n}\n")

	output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: Example") || !strings.Contains(string(output), "--- PASS: Test") {
		t.Fatalf("%v:\n%s", err, output)
	}
}

func TestGuaranteesNameExistingTests(t *testing.T) {
	var sources strings.Builder
	testbed.Must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".tools") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, "_test.go") {
			sources.Write(must(os.ReadFile(path)))
		}
		return err
	}))
	names := testName.FindAllString(string(must(os.ReadFile("docs/guarantees.md"))), -1)
	if len(names) == 0 {
		t.Fatal("the page names no test")
	}
	for _, name := range names {
		if !strings.Contains(sources.String(), "\nfunc "+name+"(") {
			t.Errorf("docs/guarantees.md names %s, which is no test", name)
		}
	}
}

func buildPreamble(code string) string {
	if strings.HasPrefix(code, "package ") {
		return ""
	}
	lines := []string{"package main\n"}
	for _, path := range docsImports {
		if regexp.MustCompile(`\b` + filepath.Base(path) + `\.[A-Z]`).MatchString(code) {
			lines = append(lines, fmt.Sprintf("import %q\n", path))
		}
	}
	return strings.Join(lines, "")
}
