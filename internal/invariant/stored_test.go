package invariant

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

var stored = flag.String("histories", "", "a pattern of history.jsonl files to judge")

// TestStoredHistories tries a new rule on a whole run's artifacts, which costs far less than the run.
func TestStoredHistories(t *testing.T) {
	if *stored == "" {
		t.Skip("needs -histories")
	}
	paths, err := filepath.Glob(*stored)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", *stored, err)
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		h, err := history.Read(file)
		if _ = file.Close(); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		log, unread := os.ReadFile(filepath.Join(filepath.Dir(path), "controller.log"))
		for _, verdict := range Judge(Evidence{History: h, Log: log, HasLog: unread == nil, ExpectsQuiet: true}) {
			for _, finding := range verdict.Findings {
				t.Errorf("%s: %s: %s", filepath.Base(filepath.Dir(path)), finding.Signature, finding)
			}
		}
	}
}
