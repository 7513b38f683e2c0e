package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// A block of Go in these pages is a copy of code that make example compiles and runs.
func TestSpecsInTheDocsAreThoseOfTheExamples(t *testing.T) {
	var code strings.Builder
	for _, file := range lo.Must(filepath.Glob("../../examples/*/*.go")) {
		code.Write(lo.Must(os.ReadFile(file)))
	}
	for _, page := range []string{"writing-specs.md", "invariants.md", "go-suites.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(lo.Must(os.ReadFile("../../docs/"+page))), -1)
		if len(blocks) == 0 {
			t.Errorf("docs/%s shows no Go", page)
		}
		for _, block := range blocks {
			if !strings.Contains(code.String(), block[1]) {
				t.Errorf("no module in examples has this block of docs/%s:\n%s", page, block[1])
			}
		}
	}
}
