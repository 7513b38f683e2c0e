package fleet

import (
	"maps"
	"regexp"
	"slices"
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

// unfilledError is a placeholder whose value would change the answer.
type unfilledError string

func (e unfilledError) Error() string {
	remedy := map[byte]string{'$': "export the variable", '{': "give the output of helm template", '<': "replace it"}[e[0]]
	return string(e) + " is not filled in, and the answer depends on this field; " + remedy
}

// fillPlaceholders fails for one whose value would change the answer.
func (a *adapter) fillPlaceholders(d manifest.Document) error {
	var problem error
	d.Object = d.Rewrite(func(key string, _ []string) string { return a.filled(key) }, func(text string, path []string) any {
		switch found, field := placeholder.FindString(text), path[len(path)-1]; {
		case found == "":
		case slices.Contains(path, "securityContext"):
			return nil
		case lo.Some(path, naming) || field == "name" || strings.HasSuffix(field, "Name"):
			return a.filled(text)
		case problem == nil:
			problem = d.Errorf(path, "%w", unfilledError(found))
		}
		return text
	}).Object
	dropNulls(d.Object)
	return problem
}

// dropNulls takes out the fields that are null, which is how Helm leaves one out.
func dropNulls(value any) {
	items, _ := value.([]any)
	if mapping, ok := value.(fields); ok {
		maps.DeleteFunc(mapping, func(_ string, item any) bool { return item == nil })
		items = lo.Values(mapping)
	}
	for _, item := range items {
		dropNulls(item)
	}
}
