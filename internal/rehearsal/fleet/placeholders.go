package fleet

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// placeholder is an unset variable, a template, or the <words> that a reader of documentation is to replace.
var placeholder = regexp.MustCompile(`\$\{[^{}]*\}|\$\([\w.]+\)|\$[A-Za-z_]\w*|\{\{.*?\}\}|<+[\w .-]+>+`)

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// filled has a plain word for each placeholder, and always the same, so that names and selectors still agree.
func (a *adapter) filled(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		word := lo.CoalesceOrEmpty(strings.Trim(notInAName.ReplaceAllString(strings.ToLower(found), "-"), "-"), "unset")
		a.notes.Substituted.Add("%s is not filled in, and reads as %q in names and labels", found, word)
		return word
	})
}

// naming are the fields below which a value only has to equal another.
var naming = []string{
	"metadata", "selector", "labelSelector", "namespaces", "namespaceSelector", "nodeSelector", "nodeClassRef", "claimRef", "scalableRef",
	"taints", "startupTaints", "tolerations", "handler", "description",
}

// fillPlaceholders fails for one whose value would change the answer.
func (a *adapter) fillPlaceholders(d manifest.Document) error {
	var problem error
	var visit func(value any, path []string) any
	visit = func(value any, path []string) any {
		switch value := value.(type) {
		case fields:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				item := value[key]
				delete(value, key)
				if item = visit(item, append(path, key)); item != nil { // null is how Helm leaves a field out
					value[a.filled(key)] = item
				}
			}
		case []any:
			for i, item := range value {
				value[i] = visit(item, append(path, strconv.Itoa(i)))
			}
		case string:
			found, field := placeholder.FindString(value), path[len(path)-1]
			switch {
			case found == "":
			case slices.Contains(path, "securityContext"):
				return nil
			case lo.Some(path, naming) || field == "name" || strings.HasSuffix(field, "Name"):
				return a.filled(value)
			case problem == nil:
				remedy := lo.If(found[0] == '$', "export the variable").ElseIf(found[0] == '{', "give the output of helm template").Else("replace it")
				problem = d.Errorf(path, "%s is not filled in, and the answer depends on this field; %s", found, remedy)
			}
		}
		return value
	}
	visit(d.Object, nil)
	return problem
}
