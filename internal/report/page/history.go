package page

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/timeline"
)

// chunkSize is as many details as a browser unpacks without a wait that one would notice.
const chunkSize = 2000

// chunk has the details of a stretch of time, which the page unpacks when a moment in it is picked.
type chunk struct {
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Items []byte  `json:"items"`
}

func (s *spec) addHistory(files fs.FS, result report.Spec, rehearsal *report.Rehearsal) error {
	h, err := readHistory(files, result.Dir)
	var drawn *timeline.Timeline
	broken := lo.FromPtr(result.Failure).Cause
	switch {
	case rehearsal != nil && rehearsal.Outcome != nil: // its graphs need no history
		drawn = timeline.OfRehearsal(cmp.Or(h, history.New(nil)), *rehearsal)
		broken = strings.Join(slices.Sorted(slices.Values(lo.Flatten(lo.Values(rehearsal.Invariants)))), "\n")
	case err != nil:
		return err
	default:
		drawn = timeline.Of(h)
	}
	if result.State == report.Failed {
		drawn.MarkFailure(result.Reason, broken)
	}
	for _, log := range []struct{ source, file string }{{"karpenter", artifacts.ControllerLog}, {"cloud", artifacts.CloudLog}} {
		text, _ := fs.ReadFile(files, path.Join(result.Dir, log.file)) // a timeline is of use without its logs
		drawn.AddLog(log.source, text)
	}
	timeline.SortByTime(drawn.Details)
	for items := range slices.Chunk(drawn.Details, chunkSize) {
		s.Details = append(s.Details, chunk{items[0].At, items[len(items)-1].At, pack(items)})
	}
	s.Timeline = pack(drawn)
	return nil
}

func readHistory(files fs.FS, dir string) (*history.History, error) {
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
	return h, nil
}

func pack[T *timeline.Timeline | []timeline.Item](value T) []byte {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	lo.Must0(errors.Join(json.NewEncoder(zip).Encode(value), zip.Close())) // they hold nothing that JSON cannot
	return packed.Bytes()
}
