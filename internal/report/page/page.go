// Package page writes report.html: one file that opens offline, with an overview and a timeline for each spec.
package page

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"os"
	"path"
	"runtime"

	"github.com/samber/lo"
	"k8s.io/client-go/util/workqueue"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/timeline"
)

//go:embed assets
var assets embed.FS

// spec is what the page knows of a spec beyond its entry in the report.
type spec struct {
	Title string `json:"title"`
	// Timeline is compressed JSON, which the page unpacks when the spec is opened. Without one, Missing says why.
	Timeline []byte `json:"timeline,omitempty"`
	Missing  string `json:"missing,omitempty"`
}

type contents struct {
	Report report.Report `json:"report"`
	Specs  []spec        `json:"specs"`
	// Setup and Answer are the words that were printed, so that the page cannot disagree with them.
	Setup  string `json:"setup"`
	Answer string `json:"answer,omitempty"`

	Style  template.CSS `json:"-"`
	Script template.JS  `json:"-"`
	Nonce  string       `json:"-"`
}

// Rebuild writes the page of an earlier run into its artifacts directory.
func Rebuild(dir string) error {
	r, err := report.Read(dir)
	if err != nil {
		return err
	}
	html, err := Render(r, os.DirFS(dir))
	if err != nil {
		return err
	}
	return artifacts.Replace(dir, report.HTMLFile, html)
}

// Render returns the page of a report, with the histories and logs in its artifacts directory.
func Render(r report.Report, files fs.FS) ([]byte, error) {
	c := contents{Report: r, Specs: make([]spec, len(r.Specs)), Setup: r.Setup.String()}
	if r.Rehearsal != nil {
		c.Answer = r.Rehearsal.Heading() + r.Summary("")
	}
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(r.Specs), func(i int) {
		packed, err := packTimeline(files, r.Specs[i].Dir)
		c.Specs[i] = spec{Title: r.Specs[i].Title(), Timeline: packed}
		if err != nil {
			c.Specs[i].Missing = err.Error()
		}
	})

	var script string
	for _, name := range []string{"dom", "axis", "timeline", "moment", "overview", "rehearsal", "main"} {
		script += asset(name + ".js")
	}
	// The nonce is drawn after the run's text is fixed, so no script within that text can have it.
	c.Style, c.Script, c.Nonce = template.CSS(asset("page.css")), template.JS(script), rand.Text()
	var page bytes.Buffer
	err := template.Must(template.ParseFS(assets, "assets/page.html")).Execute(&page, c)
	return page.Bytes(), err
}

func asset(name string) string { return string(lo.Must(assets.ReadFile("assets/" + name))) }

func packTimeline(files fs.FS, dir string) ([]byte, error) {
	name := path.Join(dir, artifacts.HistoryFile)
	file, err := files.Open(name)
	if dir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the spec left no history")
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	h, err := history.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	drawn := timeline.Of(h)
	for _, source := range []lo.Tuple2[string, string]{{A: "karpenter", B: artifacts.ControllerLog}, {A: "cloud", B: artifacts.CloudLog}} {
		log, _ := fs.ReadFile(files, path.Join(dir, source.B)) // a timeline is of use without its logs
		drawn.AddLog(source.A, log)
	}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	err = errors.Join(json.NewEncoder(zip).Encode(drawn), zip.Close())
	return packed.Bytes(), err
}
