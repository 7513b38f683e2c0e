// Package page writes report.html: one file that opens offline, with an overview and a timeline for each spec.
package page

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"path"
	"runtime"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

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
}

// Render returns the page of a report, with the histories and logs in its artifacts directory.
func Render(r report.Report, files fs.FS) ([]byte, error) {
	specs := make([]spec, len(r.Specs))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, result := range r.Specs {
		work.Go(func() (err error) {
			specs[i].Title = result.Title()
			if drawn, missing := load(files, result.Dir); missing != nil {
				specs[i].Missing = missing.Error()
			} else {
				specs[i].Timeline, err = pack(drawn)
			}
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return nil, err
	}

	script := asset("dom.js") + asset("axis.js") + asset("timeline.js") + asset("moment.js") + asset("overview.js") + asset("rehearsal.js") + asset("main.js")
	hash := sha256.Sum256([]byte(script))
	var page bytes.Buffer
	err := template.Must(template.ParseFS(assets, "assets/page.html")).Execute(&page, struct {
		Contents   contents
		Style      template.CSS
		Script     template.JS
		ScriptHash string
	}{contents{r, specs}, template.CSS(asset("page.css")), template.JS(script), base64.StdEncoding.EncodeToString(hash[:])}) //nolint:gosec // both are our own files
	return page.Bytes(), err
}

// asset has Unix line ends whatever the checkout has, since a browser hashes the script after making them so.
func asset(name string) string {
	return string(bytes.ReplaceAll(lo.Must(assets.ReadFile("assets/"+name)), []byte("\r\n"), []byte("\n")))
}

func load(files fs.FS, dir string) (*timeline.Timeline, error) {
	text, err := fs.ReadFile(files, path.Join(dir, artifacts.HistoryFile))
	if dir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the spec left no history")
	} else if err != nil {
		return nil, err
	}
	h, err := history.Read(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(dir, artifacts.HistoryFile), err)
	}
	drawn := timeline.Of(h)
	for _, source := range []lo.Tuple2[string, string]{{A: "karpenter", B: artifacts.ControllerLog}, {A: "cloud", B: artifacts.CloudLog}} {
		log, _ := fs.ReadFile(files, path.Join(dir, source.B)) // a timeline is of use without its logs
		drawn.AddLog(source.A, log)
	}
	return drawn, nil
}

func pack(drawn *timeline.Timeline) ([]byte, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zip).Encode(drawn), zip.Close())
	return packed.Bytes(), err
}
