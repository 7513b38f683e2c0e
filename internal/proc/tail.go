package proc

import (
	"io"
	"os"
	"slices"
	"strings"
)

const (
	tailLines = 20
	lineWidth = 500
	tailBytes = 4 << 20 // enough to reach the start of a dump of all goroutines
)

// Tail is the end of what it has logged, indented. After a Go crash it is the start of the crash's report, since the
// end of that says nothing of the cause.
func (p *Process) Tail() string { return Tail(p.spec.Log, p.logStart) }

// Tail does the same for any log, leaving out what lies before an offset.
func Tail(log string, notBefore int64) string {
	text, err := readEnd(log, notBefore)
	if err != nil {
		return "    (" + err.Error() + ")"
	}
	if text = strings.TrimRight(text, "\n"); text == "" {
		return "    (nothing)"
	}
	lines := strings.Split(text, "\n")
	if crash := slices.IndexFunc(lines, beginsCrash); crash >= 0 {
		lines = lines[:min(len(lines), crash+tailLines*3/4)]
	}
	lines = lines[max(0, len(lines)-tailLines):]
	for i, line := range lines {
		if len(line) > lineWidth {
			line = strings.ToValidUTF8(line[:lineWidth], "") + "..."
		}
		lines[i] = "    " + line
	}
	return strings.Join(lines, "\n")
}

func beginsCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}

func readEnd(path string, notBefore int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, max(notBefore, info.Size()-tailBytes), tailBytes))
	return string(text), err
}
