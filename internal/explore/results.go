package explore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/coverage"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

const (
	// progressEvery is how often the progress is printed and saved.
	progressEvery = 15 * time.Second
	// mostPoints bounds the report of a long search. Every other point goes when there are more.
	mostPoints = 500
	// mostLostKept is how many of the cases that could not be judged are saved, each for another reason.
	mostLostKept = 10
)

// results keeps the report and the findings' folders up to date, so that a search that is killed loses nothing.
type results struct {
	dir    *artifacts.Dir
	replay func(dir string) string
	out    io.Writer

	mu             sync.Mutex
	report         report.Report
	search         report.Search
	clusterSeconds float64
	// folders has the spec of each finding that has a folder, and attempts how many of its cases were rerun, by its name.
	folders  map[string]report.Spec
	attempts map[string]int
	// busy has the findings whose case is being rerun.
	busy  map[string]bool
	shown time.Time
}

func newResults(setup report.Setup, dir *artifacts.Dir, replay func(string) string, out io.Writer) *results {
	return &results{
		dir: dir, replay: replay, out: out, shown: time.Now(),
		report:  report.Report{Setup: setup, Started: time.Now(), Interrupted: true},
		search:  report.Search{Lost: map[string]int{}, Findings: []report.Finding{}},
		folders: map[string]report.Spec{}, attempts: map[string]int{}, busy: map[string]bool{},
	}
}

func (r *results) seconds() float64 { return time.Since(r.report.Started).Seconds() }

func (r *results) say(format string, values ...any) {
	fmt.Fprintf(r.out, "%8s  %s\n", report.Span(float64(int(r.seconds()))), fmt.Sprintf(format, values...))
}

func (r *results) countRerun() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.search.Reruns++
}

// count adds a case that has run.
func (r *results) count(c cases.Case, from origin, ran result, kept *corpus) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ran.Error != "" {
		return r.lose(c, ran)
	}
	r.search.Cases++
	*map[origin]*int{fresh: &r.search.Generated, varied: &r.search.Varied, disturbed: &r.search.Disturbed}[from]++
	r.clusterSeconds += ran.Seconds
	if r.search.Cases > 1 && time.Since(r.shown) < progressEvery {
		return nil
	}
	r.measure(kept)
	r.shown = time.Now()
	r.say("%s", r.search.Tally())
	return r.save()
}

func (r *results) lose(c cases.Case, ran result) error {
	why := report.OneLine(lo.Ellipsis(ran.Error, 300))
	if !lo.HasKey(r.search.Lost, why) && len(r.search.Lost) >= mostLostKept {
		why = "other reasons"
	}
	if r.search.Lost[why]++; r.search.Lost[why] > 1 || len(r.search.Lost) > mostLostKept {
		return nil
	}
	name, err := r.dir.Mkdir("lost/case")
	if err != nil {
		return err
	}
	r.say("a case could not be judged, and is in %s: %s", filepath.Join(r.dir.String(), name), why)
	return writeFiles(r.dir.Path(name), lo.Assign(c.Files(), ran.files))
}

func (r *results) measure(kept *corpus) coverage.Profile {
	cases, executed := kept.state()
	share := executed.Summary().Share
	s := &r.search
	s.Corpus, s.Covered, s.Statements = cases, share.Executed, share.Statements
	if len(s.Progress) >= mostPoints {
		s.Progress = lo.Filter(s.Progress, func(_ report.SearchPoint, i int) bool { return i%2 == 0 })
	}
	s.Progress = append(s.Progress, report.SearchPoint{Seconds: r.seconds(), Cases: s.Cases, Covered: s.Covered, Findings: len(s.In(report.NewFinding))})
	return executed
}

// entry returns the finding of that name, which it adds if need be.
func (r *results) entry(name string, seen invariant.Finding, state report.FindingState) *report.Finding {
	i := slices.IndexFunc(r.search.Findings, func(f report.Finding) bool { return f.Name == name })
	if i < 0 {
		i = len(r.search.Findings)
		r.search.Findings = append(r.search.Findings, report.Finding{
			Name: name, Signature: seen.Signature, State: state, Should: should(seen), Happened: seen.Text, FirstSeconds: r.seconds(),
		})
	}
	return &r.search.Findings[i]
}

func (r *results) addKnown(name string, seen invariant.Finding, problem string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.entry(name, seen, report.KnownFinding)
	entry.Known = problem
	entry.Cases++
}

// claim counts a case for its finding. It returns the finding if it is the caller's to confirm, and has then saved it.
func (r *results) claim(c cases.Case, ran result, seen invariant.Finding) (*finding, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.entry(nameOf(seen.Signature), seen, report.UnconfirmedFinding)
	entry.Cases++
	if entry.State != report.UnconfirmedFinding || r.busy[entry.Name] || r.attempts[entry.Name] >= mostConfirmations {
		return nil, nil
	}
	r.attempts[entry.Name]++
	r.busy[entry.Name] = true
	f := &finding{Finding: *entry}
	f.Runs, f.Reproduced = 0, 0
	f.take(c, ran)
	r.say("found %s: %s", f.Signature, report.OneLine(f.Happened))
	return f, r.store(*f)
}

// update saves a finding as it now stands, and says what was done to it.
func (r *results) update(f finding, done string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.busy, f.Name)
	r.say("%s %s: %s", done, f.Signature, f.Size())
	return r.store(f)
}

// folder is where a finding has been stored.
func (r *results) folder(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dir.Path(r.folders[name].Dir)
}

func (r *results) store(f finding) (err error) {
	entry := r.entry(f.Name, f.seen, f.State)
	f.Cases = entry.Cases
	*entry = f.Finding
	name := r.folders[f.Name].Dir
	if name == "" {
		if name, err = r.dir.Mkdir("findings/" + f.Name); err != nil {
			return err
		}
	}
	command := r.replay(filepath.Join(r.dir.String(), name))
	spec := report.Spec{
		ID: report.FindingID, Variant: f.Name, Suite: report.SearchID, Name: f.Should, Dir: name, Started: f.evidence.Started, ClusterSeconds: f.evidence.Seconds,
		State: report.Failed, Reason: f.seen.String(), Failure: &report.Failure{Cause: f.seen.String(), At: f.seen.At, Rerun: command},
	}
	if f.State != report.NewFinding {
		spec.State, spec.Reason = report.Skipped, "not confirmed: "+spec.Reason
	}
	r.folders[f.Name] = spec
	return cmp.Or(writeFiles(r.dir.Path(name), f.files(r.report.Karpenter)), r.save())
}

func (r *results) save() error {
	r.report.WallSeconds, r.report.Search = r.seconds(), &r.search
	r.report.Specs = []report.Spec{{
		ID: report.SearchID, Suite: report.SearchID, Name: "is judged in " + report.Count(r.search.Cases, "case"), State: report.Passed,
		Started: r.report.Started, WallSeconds: r.seconds(), ClusterSeconds: r.clusterSeconds,
	}}
	for _, f := range r.search.Findings {
		if spec, has := r.folders[f.Name]; has {
			r.report.Specs = append(r.report.Specs, spec)
		}
	}
	r.report.Conclude()
	return r.report.Write(r.dir)
}

// finish writes the report for the last time, and what the search executed.
func (r *results) finish(kept *corpus, interrupted bool, err error) report.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	if executed := r.measure(kept); len(executed.Blocks) > 0 {
		err = errors.Join(err, r.dir.WriteFile(coverage.ProfileFile, executed.Text()))
	}
	if err == nil && !interrupted && r.search.Cases == 0 {
		err = errors.New("no case was judged; give a longer --for")
	}
	r.report.Interrupted = interrupted
	if err != nil {
		r.report.Error = err.Error()
	}
	if err := r.save(); err != nil {
		r.report.Error = strings.TrimSpace(r.report.Error + "\n" + err.Error())
		r.report.Conclude()
	}
	return r.report
}
