package report

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"
)

// mostExplained keeps a summary in which everything failed within GitHub's limit of 1 MiB.
const (
	mostExplained      = 25
	longestExplanation = 20_000
)

// Markdown is a summary for a GitHub job. All text from the run is in code blocks, where nothing is markup.
func (r Report) Markdown() string {
	if r.Rehearsal != nil {
		return r.rehearsalMarkdown()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "## Sawhorse: %s\n\n**%s**\n\n", r.Result, r.tally())
	text.WriteString(codeBlock(r.String() + "\n" + r.Timing()))

	text.WriteString("| Suite | Passed | Failed | Skipped | Known bugs | Not proved |\n|---|--:|--:|--:|--:|--:|\n")
	for _, specs := range lo.PartitionBy(r.Specs, func(s Spec) string { return s.Suite }) {
		n := lo.CountValuesBy(specs, Spec.Verdict)
		fmt.Fprintf(&text, "| %s | %d | %d | %d | %d | %d |\n", EscapeMarkdown(specs[0].Suite), n[Passed], n[Failed], n[Skipped], n[KnownBug], n[NotProved])
	}
	text.WriteString("\n")

	for _, section := range r.sections() {
		fmt.Fprintf(&text, "### %s\n\n%s", section.heading, codeBlock(strings.Join(section.lines, "\n")))
	}
	for _, spec := range lo.Slice(r.In(Failed), 0, mostExplained) {
		fmt.Fprintf(&text, "#### %s\n\n%s", EscapeMarkdown(spec.Title()), codeBlock(lo.Ellipsis(spec.explain(""), longestExplanation)))
	}
	return text.String()
}

// codeBlock indents, because no text can end an indented block as it could a fenced one.
func codeBlock(text string) string { return indent(strings.ReplaceAll(text, "\r", "")) + "\n" }

var markup = regexp.MustCompile("[][\\\\`*_<>|&~$]")

// EscapeMarkdown makes text safe within a line, such as a heading or a table's cell.
func EscapeMarkdown(text string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
}
