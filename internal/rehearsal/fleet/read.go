package fleet

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/installation"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// Stdin is the path that stands for the standard input.
const Stdin = "-"

// Read returns the manifests in files and directories, with the environment's variables filled in, and any values
// for Karpenter's Helm chart. For each that had to be left out there is a warning, and a document that is empty.
func Read(paths []string, stdin io.Reader, notes *report.Notes) ([]manifest.Document, error) {
	r := reader{notes: notes, found: map[string]bool{}}
	t, err := walk(paths)
	if err != nil {
		return nil, err
	}
	built, used, err := buildKustomizations(t.kustomizations)
	if err != nil {
		return nil, err
	}
	for _, b := range built {
		notes.Substituted.Add("%s is built by Kustomize, so only what its kustomization lists counts", b.dir)
		if err := r.file("kubectl kustomize "+b.dir, strings.NewReader(b.text)); err != nil {
			return nil, err
		}
	}
	for _, f := range t.files {
		switch r.found[f.path] = !f.named; {
		case f.path == Stdin:
			err = r.file("standard input", stdin)
		case f.named || !used[realPath(f.path)]:
			err = r.open(f.path)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, link := range t.brokenLinks {
		r.leaveOut("%s is left out: it is a link to nothing", link)
	}
	if others := slices.Concat(t.skipped, r.others); len(others) > 0 {
		notes.Ignored.Add("What is not a manifest: %s", some(others))
	}
	r.leaveOutTemplates()
	return append(r.manifests, r.leftOut...), nil
}

type reader struct {
	notes              *report.Notes
	manifests, leftOut []manifest.Document
	// found has the files that were not named, but are in a directory that was.
	found map[string]bool
	// others are the files and documents that are something else.
	others []string
}

func (r *reader) leaveOut(format string, values ...any) {
	r.notes.Warnings.Add(format, values...)
	r.leftOut = append(r.leftOut, lo.Must(manifest.Read("", strings.NewReader("{}")))...)
}

func (r *reader) open(path string) error {
	file, err := os.Open(path)
	if err != nil && r.found[path] && !hasManifestName(path) {
		r.others = append(r.others, path)
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return r.file(path, file)
}

var apiVersionLine = regexp.MustCompile(`(?m)^[\s{-]*"?apiVersion"?\s*:`)

// file fails for a broken manifest, since a rehearsal without it would answer another question.
func (r *reader) file(name string, content io.Reader) error {
	text, err := manifest.Text(name, content)
	// Without its zero bytes, UTF-16 that lacks its mark shows as the broken manifest that it is.
	extension, plain := strings.ToLower(filepath.Ext(name)), strings.ReplaceAll(text, "\x00", "")
	foreign := r.found[name] && !hasManifestName(name)
	switch {
	case err != nil && len(text) <= manifest.MaxSize:
		return err
	case !foreign && !apiVersionLine.MatchString(plain) && holdsHelmValues(text):
	case !strings.Contains(strings.ToLower(plain), "apiversion") || foreign && (extension == ".md" || !apiVersionLine.MatchString(plain)):
		r.others = append(r.others, name)
		return nil
	case foreign:
		r.leaveOut("%s is left out, since its name does not end in .yaml, .yml or .json; if it is a template, give what it renders", name)
		return nil
	case err != nil:
		return err
	}
	documents, err := manifest.Read(name, strings.NewReader(text))
	switch {
	case errors.Is(err, manifest.ErrTemplate) && r.found[name]:
		r.leaveOut("%s is left out: %v", name, errors.Unwrap(err))
	case err != nil && r.found[name] && templateSyntax.MatchString(text):
		r.leaveOut("%s is left out, since it seems to be a template; give what it renders", name)
	case errors.Is(err, manifest.ErrEmpty) || err != nil && extension == ".md":
		r.others = append(r.others, name)
	case err != nil:
		return err
	}
	for _, document := range documents {
		r.add(document)
	}
	return nil
}

func holdsHelmValues(text string) bool {
	if !strings.Contains(text, "settings") && !strings.Contains(text, "controller") { // This spares most files a parse.
		return false
	}
	documents, _ := manifest.Read("", strings.NewReader(text)) // What is not YAML holds none.
	return lo.SomeBy(documents, installation.IsHelmValues)
}

func (r *reader) add(d manifest.Document) {
	switch {
	case installation.IsHelmValues(d):
		expanded, _ := d.Expand(os.LookupEnv) // A setting that is still a variable gets its own warning.
		r.manifests = append(r.manifests, expanded)
	case !d.IsManifest() && d.Object["metadata"] != nil && d.Object["spec"] != nil:
		r.leaveOut("%s is left out, since it lacks an apiVersion or a kind", d.Place())
	case !d.IsManifest():
		r.others = append(r.others, d.Place())
	default:
		for _, doubt := range d.Doubts() {
			if !errors.Is(doubt, manifest.ErrTemplate) {
				r.notes.Warnings.Add("%v", doubt)
			}
		}
		expanded, _ := d.Expand(os.LookupEnv) // what is unset may be in a field that is not used
		r.manifests = append(r.manifests, expanded)
	}
}

// some names the first few.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
