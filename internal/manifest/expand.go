package manifest

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// Rewrite returns a copy in which each key and each text is what a function makes of it. A key's path ends with the key.
func (d Document) Rewrite(key func(key string, path []string) string, text func(text string, path []string) any) Document {
	var visit func(value any, path []string) any
	visit = func(value any, path []string) any {
		switch value := value.(type) {
		case string:
			return text(value, path)
		case []any:
			return lo.Map(value, func(item any, i int) any { return visit(item, append(path, strconv.Itoa(i))) })
		case map[string]any:
			return lo.SliceToMap(slices.Sorted(maps.Keys(value)), func(name string) (string, any) {
				return key(name, append(path, name)), visit(value[name], append(path, name))
			})
		}
		return value
	}
	if d.Object == nil {
		return d
	}
	return d.document(d.node, visit(d.Object, nil))
}

var variable = regexp.MustCompile(`\$(\$|\{[^{}\s"']*\}|[A-Za-z_]\w*)`)

// Expand returns a copy with $VAR and ${VAR} filled in, outside userData. $$ is one $.
// A variable's value is never read as YAML, though without quotes it may be a whole number, true or false.
// A variable that lookup does not know stays as it is, and the first few of those are among the unset.
func (d Document) Expand(lookup func(name string) (string, bool)) (_ Document, unset []error) {
	fill := func(text string, path []string) string {
		if !strings.Contains(text, "$") || verbatim(path) {
			return text
		}
		return variable.ReplaceAllStringFunc(text, func(found string) string {
			name, remedy := strings.Trim(found, "${}"), "export it, or write $$ for a dollar sign"
			if found == "$$" {
				return "$"
			} else if value, ok := lookup(name); ok {
				return value
			}
			if strings.ContainsAny(name, ":-=?") {
				remedy = "only $VAR and ${VAR} are filled in, with no defaults"
			}
			if len(unset) < mostProblems {
				unset = append(unset, d.Errorf(path, "the variable %s is not set; %s", name, remedy))
			}
			return found
		})
	}
	expanded := d.Rewrite(fill, func(text string, path []string) any {
		filled := fill(text, path)
		if value := typed(filled); filled != text && value != filled && !d.quoted(path) {
			return value
		}
		return filled
	})
	return expanded, unset
}

// Strict is Expand for a file that must be right: unset variables and Doubts are errors.
func (d Document) Strict(lookup func(name string) (string, bool)) (Document, error) {
	expanded, unset := d.Expand(lookup)
	return expanded, errors.Join(append(d.Doubts(), unset...)...)
}

// verbatim paths hold scripts, or what the API server wrote. Their $ and {{ are not ours.
func verbatim(path []string) bool {
	return lo.FirstOrEmpty(path) == "status" || lo.Some(path, []string{"userData", "managedFields", "kubectl.kubernetes.io/last-applied-configuration"})
}

func (d Document) quoted(path []string) bool {
	node := d.node
	for _, step := range path {
		node = child(node, step)
	}
	return node.Style != 0 || node.Kind == 0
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
