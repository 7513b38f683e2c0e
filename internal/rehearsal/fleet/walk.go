package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// tree is what is in the paths that the user gave.
type tree struct {
	files []treeFile
	// kustomizations are directories.
	kustomizations       []string
	brokenLinks, skipped []string
	// visited has the real paths, since links may lead in a circle.
	visited map[string]bool
}

type treeFile struct {
	path string
	// named is set unless it was found in a directory.
	named bool
}

// walk follows links.
func walk(paths []string) (*tree, error) {
	t := &tree{visited: map[string]bool{}}
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case path != Stdin && err != nil:
			return nil, fmt.Errorf("%w; name a file or a directory of manifests, or - for the standard input", err)
		case path != Stdin && info.IsDir():
			if err := t.addDir(filepath.Clean(path)); err != nil {
				return nil, err
			}
		case isKustomization(path):
			t.kustomizations = append(t.kustomizations, filepath.Dir(path))
		default:
			t.files = append(t.files, treeFile{path, true})
		}
	}
	return t, nil
}

func (t *tree) addDir(dir string) error {
	if !t.isNew(dir) {
		return nil
	}
	if slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return isKustomization(filepath.Join(dir, name)) }) {
		t.kustomizations = append(t.kustomizations, dir)
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), ".") || isRegular(filepath.Join(path, "rehearsal", artifacts.HistoryFile)): // an earlier rehearsal's
			if entry.IsDir() && entry.Name() != ".git" {
				t.skipped = append(t.skipped, path)
			}
		case err != nil:
			t.brokenLinks = append(t.brokenLinks, path)
		case info.IsDir():
			if err := t.addDir(path); err != nil {
				return err
			}
		case !info.Mode().IsRegular() || info.Size() > largestOther && !hasManifestName(path):
			t.skipped = append(t.skipped, path)
		default:
			t.files = append(t.files, treeFile{path: path})
		}
	}
	return nil
}

// largestOther is the size up to which a file of any other name is searched for manifests.
const largestOther = 1 << 20

func hasManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

func (t *tree) isNew(path string) bool {
	path = realPath(path)
	seen := t.visited[path]
	t.visited[path] = true
	return !seen
}

// realPath is absolute and has no links, as far as it exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
