package main

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

func TestCompareGivesTheStatus(t *testing.T) {
	t.Chdir(t.TempDir())
	g := NewWithT(t)
	for want, run := range []string{
		`"result": "passed", "specs": [{"id": "a-01", "state": "passed"}]`,
		`"result": "failed", "specs": [{"id": "a-01", "state": "failed"}]`,
		`"result": "partial", "interrupted": true, "specs": [{"id": "a-01", "state": "skipped"}]`,
	} {
		name := []string{"report.json", "failed.json", "killed.json"}[want]
		g.Expect(os.WriteFile(name, []byte(`{"version": 1, `+run+`}`), 0o600)).To(Succeed())
		status, output := sawhorse(t, "compare", ".", name)
		g.Expect(status).To(Equal(want), output)
	}
}

func TestAFileNameStaysWithinItsLine(t *testing.T) {
	t.Chdir(t.TempDir())
	const name = "a\x1b[2J\n::error::b"
	for _, args := range [][]string{{"report", name}, {"compare", name, name}, {"run", "--provider=" + name}, {"rehearse", "-f", name}} {
		_, output := sawhorse(t, args...)
		NewWithT(t).Expect(output).To(And(ContainSubstring(`a\x1b[2J\n::error::b`), Not(ContainSubstring("\x1b"))), args[0])
	}
}
