package fleet

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// Stdin is the path that stands for the standard input.
const Stdin = "-"

// Read returns the manifests in files and directories, with the environment's variables filled in.
func Read(paths []string, stdin io.Reader, notes *report.Notes) ([]manifest.Document, error) {
	r := reader{notes: notes}
	for _, path := range paths {
		var err error
		if path == Stdin {
			err = r.file("standard input", stdin, true)
		} else {
			err = r.tree(path)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(r.others) > 0 {
		notes.Ignored.Add("What is not a manifest: %s", some(r.others))
	}
	return r.manifests, nil
}

type reader struct {
	notes     *report.Notes
	manifests []manifest.Document
	// others are the files and documents that are something else.
	others []string
}

func (r *reader) tree(root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return fmt.Errorf("%w; name a file or a directory of manifests, or - for the standard input", err)
	}
	if !info.IsDir() {
		return r.open(root, true)
	}
	// With the final slash, a root that is a link is followed.
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case filepath.Clean(path) == filepath.Clean(root):
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || isArtifacts(path)):
			return fs.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
		case isRegular(path) && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			return r.open(path, false)
		default:
			r.others = append(r.others, path)
		}
		return nil
	})
}

// isArtifacts reports whether an earlier rehearsal wrote a directory.
func isArtifacts(dir string) bool {
	return isRegular(filepath.Join(dir, "rehearsal", artifacts.HistoryFile))
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (r *reader) open(path string, named bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.file(path, file, named)
}

var apiVersionKey = regexp.MustCompile(`apiVersion["']?\s*:`)

// file fails for a broken manifest, since a rehearsal without it would answer another question.
func (r *reader) file(name string, content io.Reader, named bool) error {
	text, err := manifest.Text(name, content)
	if !apiVersionKey.MatchString(strings.ReplaceAll(text, "\x00", "")) { // UTF-16 without its mark is a broken manifest too
		r.others = append(r.others, name)
		return nil
	} else if err != nil {
		return err
	}
	documents, err := manifest.Read(name, strings.NewReader(text))
	switch {
	case errors.Is(err, manifest.ErrTemplate) && !named:
		r.notes.Warnings.Add("%s is left out: %v", name, errors.Unwrap(err))
	case errors.Is(err, manifest.ErrEmpty) || err != nil && strings.EqualFold(filepath.Ext(name), ".md"):
		r.others = append(r.others, name)
	case err != nil:
		return err
	}
	for _, document := range documents {
		if !document.IsManifest() {
			r.others = append(r.others, document.Place())
			continue
		}
		for _, doubt := range document.Doubts() {
			if !errors.Is(doubt, manifest.ErrTemplate) {
				r.notes.Warnings.Add("%v", doubt)
			}
		}
		expanded, _ := document.Expand(os.LookupEnv) // what is unset may be in a field that is not used
		r.manifests = append(r.manifests, expanded)
	}
	return nil
}

// some names the first few.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
