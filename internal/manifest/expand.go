package manifest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var variable = regexp.MustCompile(`\$\$|\$\{[^{}\s"']*\}|\$[A-Za-z_]\w*`)

// Expand returns the document as its file has it, but with $VAR and ${VAR} filled in, outside userData. $$ is one $.
// A variable's value is never read as YAML, though without quotes it may be a whole number, true or false.
// A variable that lookup does not know stays as it is, and is among the unset.
func (d Document) Expand(lookup func(name string) (string, bool)) (_ Document, unset []*Error) {
	fill := func(text string, line int) string {
		return variable.ReplaceAllStringFunc(text, func(found string) string {
			if found == "$$" {
				return "$"
			}
			name := strings.Trim(found, "${}")
			if value, ok := lookup(name); ok {
				return value
			}
			remedy := "export it, or write $$ for a dollar sign"
			if strings.ContainsAny(name, ":-=?") {
				remedy = "only $VAR and ${VAR} are filled in, with no defaults"
			}
			unset = append(unset, &Error{File: d.File, Line: line, Cause: fmt.Errorf("the variable %s is not set; %s", name, remedy)})
			return found
		})
	}
	value, _ := newValues(d.File, fill).of(d.node, 0, false) // Read has been through the same nodes
	return newDocument(d.File, d.node, value), unset
}

// Strict is Expand for a file that must be right: unset variables and Doubts are errors.
func (d Document) Strict(lookup func(name string) (string, bool)) (Document, error) {
	expanded, unset := d.Expand(lookup)
	return expanded, joined(append(d.Doubts(), unset...))
}

// typed leaves as text whatever would not be written the same way again, such as an account number that begins with 0.
func typed(text string) any {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(number, 10) == text {
		return number
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}
