package report

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTextCommandsNeitherATerminalNorGitHub(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb → c\n  [::1]:80 ::1\n::1 x\n": "a\tb → c\n  [::1]:80 ::1\n::1 x\n",
		"\x1b[2J\r\a\u009b\u202e":           `\x1b[2J\r\a\u009b\u202e`,
		"a\n::error::b":                     "a\n:\\:error::b",
		"a\n \u00a0::stop-commands::b":      "a\n \u00a0:\\:stop-commands::b",
		"a ##[error]b":                      `a ##\[error]b`,
		"open two\nlines: denied\n":         "open two\\nlines: denied\n",
		"Wrote a\nflag/report.html":         `Wrote a\nflag/report.html`,
	} {
		var out strings.Builder
		g := NewWithT(t)
		g.Expect(fmt.Fprint(Terminal{To: &out, Args: []string{"two\nlines", "--artifacts=a\nflag", "\n"}}, text)).To(Equal(len(text)))
		g.Expect(out.String()).To(Equal(want))
	}
}

func TestANoteIsOneLine(t *testing.T) {
	var notes Lines
	notes.Add("%s is empty", "a\nb\x1b.yaml")
	NewWithT(t).Expect(notes).To(ConsistOf(`a\nb\x1b.yaml is empty`))
}
