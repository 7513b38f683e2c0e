package fleet

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

var (
	templatePath = regexp.MustCompile(`(?i)templ|tmpl|tpl|example|sample`)
	// templateSyntax opens an action of Go's templates, Jinja, Terraform or ERB.
	templateSyntax = regexp.MustCompile(`\{\{|\{%|%\{|<%`)
)

// leaveOutTemplates takes out the manifests in directories that are patterns for others. A file that was named is
// the user's choice, and a variable in an ordinary file is theirs to export, so those stay and fail later.
func (r *reader) leaveOutTemplates() {
	plain := map[string]bool{}
	blanks := lo.Map(r.manifests, func(d manifest.Document, _ int) []string {
		if rank(d.Unstructured) < 0 && !isForeignClass(d.Unstructured) && !isRollout(d) && !isAutoscaler(d) {
			return nil
		}
		found := placeholdersIn(d)
		plain[keyOf(d)] = plain[keyOf(d)] || len(found) == 0
		return found
	})
	r.manifests = lo.Filter(r.manifests, func(d manifest.Document, i int) bool {
		if !r.found[d.File] || len(blanks[i]) == 0 {
			return true
		}
		_, err := newAdapter(nil, &report.Notes{}).adapt(asDeployment(copyOf(d)))
		unfilled, _ := errors.AsType[unfilledError](err)
		switch {
		case plain[keyOf(d)]:
			r.leaveOut("%s is left out: it is a template of the %s, which another file has filled in", d.Place(), nameOf(d.Unstructured))
		case unfilled != "" && (unfilled[0] != '$' || templatePath.MatchString(d.File)), err != nil && slices.ContainsFunc(blanks[i], templateSyntax.MatchString):
			r.leaveOut("A %s is left out, since it is a template: %v", d.GetKind(), err)
		case strings.Contains(d.GetName(), "{{") || isAutoscaler(d) && slices.ContainsFunc(blanks[i], templateSyntax.MatchString):
			r.leaveOut("%s is left out: the %s is a template that was never rendered", d.Place(), nameOf(d.Unstructured))
		default:
			return true
		}
		return false
	})
}

// placeholdersIn passes over scripts and variables, where a shell or Kubernetes fills them in.
func placeholdersIn(d manifest.Document) (found []string) {
	d.Rewrite(func(key string, _ []string) string { return key }, func(text string, path []string) any {
		if !slices.ContainsFunc(path, func(key string) bool {
			return slices.Contains([]string{"command", "args", "env", "userData", "annotations"}, key)
		}) {
			found = append(found, placeholder.FindAllString(text, 1)...)
		}
		return text
	})
	return found
}
