package fleet_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// repository writes files to a new working directory. A text that begins with -> is the target of a link.
func repository(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		lo.Must0(os.MkdirAll(filepath.Dir(name), 0o700))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			lo.Must0(os.Symlink(target, name))
		} else {
			lo.Must0(os.WriteFile(name, []byte(text), 0o600))
		}
	}
}

// replicas has those of the last version of each workload.
func replicas(f *fleet.Fleet) map[string]int {
	return lo.SliceToMap(f.Workloads, func(w *fleet.Workload) (string, int) { return w.Name, w.Replicas })
}

func readPaths(notes *report.Notes, paths ...string) (map[string]int, error) {
	documents, err := fleet.Read(paths, nil, notes)
	if err != nil {
		return nil, err
	}
	f, err := fleet.Adapt([][]manifest.Document{documents}, notes)
	if err != nil {
		return nil, err
	}
	return replicas(f), nil
}

func TestAKustomizationIsBuilt(t *testing.T) {
	g := NewWithT(t)
	repository(t, map[string]string{
		"base/kustomization.yaml":   "\uFEFFresources: [api.yaml]\r\n",
		"base/api.yaml":             ft.Deployment("api", "", ""),
		"base/unlisted.yaml":        ft.Deployment("unlisted", "", ""),
		"extra/kustomization.yaml":  "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnamePrefix: eu-",
		"patches/more.yaml":         ft.Object("apps/v1", "Deployment", "api", "spec: {replicas: 7}"),
		"live/kustomization.yml":    "namespace: shop\nresources: [../base]\ncomponents: [../extra]\npatches: [{path: ../patches/more.yaml}]",
		"karpenter/pool.yaml":       pool,
		"flux/kustomization.yaml":   ft.Object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", "spec: {path: ./live}"),
		"live/docs/not-listed.yaml": "apiVersion: v1\n  broken: {",
	})
	for _, paths := range [][]string{{"."}, {"live", "karpenter"}, {"live/kustomization.yml", "karpenter/pool.yaml", "base"}} {
		g.Expect(readPaths(&report.Notes{}, paths...)).To(Equal(map[string]int{"Deployment shop/eu-api": 7}), "%v", paths)
	}
}

func TestKustomizeFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	plugin := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '" + server.URL + "/p.yaml'}"
	for _, text := range []string{
		"resources: ['" + server.URL + "/app.yaml']",
		"components: ['git::" + server.URL + "/org/repo//part?ref=v1']",
		"patches: [{path: '" + server.URL + "/p.yaml'}]",
		"configMapGenerator: [{name: c, files: ['key=" + server.URL + "/c']}]",
		"transformers: [plugin.yaml]",
		"transformers:\n- |\n  " + plugin,
	} {
		repository(t, map[string]string{"top/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": text, "base/plugin.yaml": plugin})
		NewWithT(t).Expect(readPaths(&report.Notes{}, "top")).Error().
			To(MatchError(MatchRegexp(`base/\w+.yaml:1: .* is remote, and Sawhorse fetches nothing; .*kubectl kustomize`)), text)
	}
}

func TestLinksAreFollowedOnce(t *testing.T) {
	repository(t, map[string]string{"env/pool.yaml": pool, "env/apps": "->../common", "common/api.yaml": ft.Deployment("api", "", ""), "common/loop": "->../env"})
	NewWithT(t).Expect(readPaths(&report.Notes{}, "env")).To(Equal(map[string]int{"Deployment default/api": 2}))
}

func TestWhatIsLeftOutIsNamedAndNoPodsAreInvented(t *testing.T) {
	api := ft.Deployment("api", "", "")
	for _, c := range []struct{ name, text, warning string }{
		{"chart/templates/api.yaml", ft.Deployment("api", "", "nodeSelector: {{ toYaml .Values.nodes }}"), "is a template: .*api.yaml:2"},
		{"chart/templates/api.yaml", "{{/* A note\nof two lines */}}\napiVersion: v1\nkind: Pod", "seems to be a template"},
		{"api.yaml", "{% if api %}\napiVersion: v1\nkind: Pod\n{% endif %}", "seems to be a template"},
		{"api.yaml", ft.Deployment("api", "cpu: {{ .cpu }}", ""), `api.yaml:2: .*\{\{ .cpu \}\} is not filled in`},
		{"api.yaml", ft.Deployment("api", "cpu: <your cpu>", ""), "<your cpu> is not filled in"},
		{"api.yaml", ft.Deployment("{{.name}}", "", ""), "is a template"},
		{"api.tpl.yaml", ft.Deployment("api", "cpu: '${NO_SUCH}'", ""), "NO_SUCH. is not filled in"},
		{"api.yaml.j2", api, "api.yaml.j2 is left out"},
		{"api.yaml", strings.Replace(api, "apiVersion", "apiversion", 1), "lacks an apiVersion"},
		{"api.yaml", strings.Replace(api, "apps/v1", "extensions/v1beta1", 1), "Deployment api may make pods"},
		{"db.yaml", ft.Object("db.example.com/v1", "Database", "orders", "spec: {instances: 3}"), "Database orders may make pods"},
		{"apps", "->nowhere", "a link to nothing"},
	} {
		g, notes := NewWithT(t), &report.Notes{}
		repository(t, map[string]string{"pool.yaml": pool, "chart/Chart.yaml": "name: c", c.name: c.text})
		g.Expect(readPaths(notes, ".")).To(BeEmpty(), c.text)
		g.Expect(notes.Warnings).To(ConsistOf(MatchRegexp(c.warning), ContainSubstring("No workload")))
	}
}

func TestATemplateGivesWayToWhatWasRenderedFromIt(t *testing.T) {
	g, api := NewWithT(t), ft.Deployment("api", "", "")
	repository(t, map[string]string{"pool.yaml": pool, "api.yaml": api, "api.in.yaml": strings.Replace(api, "image: app", "image: $NO_SUCH", 1)})
	g.Expect(readPaths(&report.Notes{}, ".")).To(Equal(map[string]int{"Deployment default/api": 2}))

	repository(t, map[string]string{"pool.yaml": pool, "api.yaml": ft.Deployment("api", "cpu: $NO_SUCH", "")})
	g.Expect(readPaths(&report.Notes{}, ".")).Error().To(MatchError(ContainSubstring("export the variable")))
}
