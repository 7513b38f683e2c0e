package fleet

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// isKustomization is false for Flux's object of that kind, which people give the same file name.
func isKustomization(path string) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) || !isRegular(path) {
		return false
	}
	documents, err := manifest.Load(path)
	return err != nil || !strings.HasPrefix(documents[0].GetAPIVersion(), "kustomize.toolkit.fluxcd.io/")
}

// kustomization is a directory, and what Kustomize makes of it.
type kustomization struct {
	dir, text string
	err       error
}

// buildKustomizations returns those that are not the base or component of another, and the real paths of all that they read.
func buildKustomizations(dirs []string) (built []kustomization, used map[string]bool, _ error) {
	used, bases := map[string]bool{}, map[string]bool{}
	for _, dir := range lo.UniqBy(dirs, realPath) {
		files := &localFiles{FileSystem: filesys.MakeFsOnDisk()}
		text, err := files.build(dir)
		built = append(built, kustomization{dir, text, err})
		for _, path := range files.read {
			if used[path] = true; isKustomization(path) && filepath.Dir(path) != realPath(dir) {
				bases[filepath.Dir(path)] = true
			}
		}
	}
	// Two that are each other's base must not both vanish with their errors.
	if rest := lo.Reject(built, func(k kustomization, _ int) bool { return bases[realPath(k.dir)] }); len(rest) > 0 {
		built = rest
	}
	for _, k := range built {
		if k.err != nil {
			return nil, nil, fmt.Errorf("%s cannot be built: %w; mend it, or pipe the output of `kubectl kustomize` to -f -", k.dir, k.err)
		}
	}
	return built, used, nil
}

// localFiles notes what Kustomize reads, and stops it before it fetches anything. It has no option for that.
type localFiles struct {
	filesys.FileSystem
	read []string
	// refusal is kept here, since Kustomize takes a kustomization that it cannot read for a missing one.
	refusal error
}

func (l *localFiles) build(dir string) (string, error) {
	options := krusty.MakeDefaultOptions() // which run neither plugins nor Helm
	// The order is kubectl's, so that a line in a message is one of its output. Flux allows files outside the directory.
	options.Reorder, options.LoadRestrictions = krusty.ReorderOptionUnspecified, types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(l, realPath(dir))
	if err := cmp.Or(l.refusal, err); err != nil {
		return "", err
	}
	text, err := resources.AsYaml()
	return string(text), err
}

func (l *localFiles) ReadFile(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	l.read = append(l.read, realPath(path))
	named := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	text, err := manifest.Text(path, bytes.NewReader(content))
	if err == nil && (named || strings.Contains(text, konfig.BuiltinPluginApiVersion)) {
		err = refuseRemote(path, text, named)
	}
	if l.refusal = cmp.Or(l.refusal, err); !named && !hasManifestName(path) {
		return content, err
	}
	return []byte(text), err
}

var (
	// remote is what Kustomize would download or clone. A generator's file may have a key before it.
	remote = regexp.MustCompile(`(?i)^([^=]*=)?(git::|\w+://|[\w.-]+@[^/:]+[/:]|github\.com[/:])`)
	// pathFields are those in which a kustomization, or the settings of a built-in plugin, name files.
	pathFields = []string{
		"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
		"patchesstrategicmerge", "path", "paths", "files", "env", "envs", "targetfilepath",
	}
)

func refuseRemote(name, text string, isKustomization bool) (refusal error) {
	documents, err := manifest.Read(name, strings.NewReader(text))
	if err != nil && isKustomization {
		return err
	}
	for _, d := range documents {
		if !isKustomization && d.GetAPIVersion() != konfig.BuiltinPluginApiVersion {
			continue
		}
		d.Rewrite(func(key string, _ []string) string { return key }, func(value string, path []string) any {
			switch {
			case !lo.SomeBy(path[max(len(path)-2, 0):], func(key string) bool { return slices.Contains(pathFields, strings.ToLower(key)) }):
			case remote.MatchString(value) && !strings.Contains(value, "\n"):
				refusal = cmp.Or(refusal, d.Errorf(path, "%s is remote, and Sawhorse fetches nothing", value))
			case strings.Contains(value, konfig.BuiltinPluginApiVersion): // a plugin's settings, in line
				refusal = cmp.Or(refusal, refuseRemote(name, value, false))
			}
			return value
		})
	}
	return refusal
}
