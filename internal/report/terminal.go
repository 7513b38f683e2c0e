package report

import (
	"io"
	"regexp"
	"strconv"
	"strings"
)

var (
	// controls move the cursor, or reorder what is shown.
	controls = regexp.MustCompile(`[^\P{Cc}\n\t]|[\x{2028}-\x{202e}\x{2066}-\x{2069}]`)
	// commands are the two forms of a command to GitHub Actions, which obeys the first even if it is indented.
	commands = regexp.MustCompile(`(?m)^([\t\pZ]*:)(:[a-zA-Z])|(##)(\[)`)
)

// OneLine escapes control characters and newlines, for a user's text that is to stand within a line of ours.
func OneLine(text string) string { return printable(strings.ReplaceAll(text, "\n", `\n`)) }

func printable(text string) string {
	text = controls.ReplaceAllStringFunc(text, func(c string) string { return strings.Trim(strconv.QuoteToASCII(c), `"`) })
	return commands.ReplaceAllString(text, `$1$3\$2$4`)
}

// Terminal is a writer through which no text can command a terminal or GitHub Actions.
type Terminal struct {
	To io.Writer
	// Args are the command's arguments. A newline in one of them is the user's, and so is escaped too.
	Args []string
}

func (t Terminal) Write(p []byte) (int, error) {
	text := string(p)
	for _, arg := range t.Args {
		if _, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if strings.Contains(strings.TrimSpace(arg), "\n") {
			text = strings.ReplaceAll(text, arg, OneLine(arg))
		}
	}
	_, err := io.WriteString(t.To, printable(text))
	return len(p), err
}
