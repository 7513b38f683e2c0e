package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// TestMain makes the test's own binary the worker when it is given a
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && filepath.Base(os.Args[1]) == JobFile {
		fakeWorker(readJob(filepath.Dir(os.Args[1])))
		return
	}
	m.Run()
}

func readJob(dir string) (task Job) {
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile(filepath.Join(dir, JobFile))), &task))
	return task
}

// waitingFile appears in the directory of a spec that has begun to wait.
const waitingFile = "waiting"

// fakeWorker does what the spec's variant says.
func fakeWorker(task Job) {
	log := lo.Must(os.OpenFile(task.ControllerLog, os.O_WRONLY|os.O_APPEND, 0))
	fmt.Fprintln(log, "during", task.Key)
	result := report.Spec{State: report.Passed, ClusterSeconds: 60}
	switch _, variant, _ := strings.Cut(task.Key, "/"); variant {
	case "fails", "litters":
		result.State, result.Reason, result.LeftOver = report.Failed, "wrong", variant == "litters" || task.KeepFailed
	case "crashes":
		panic("out of cheese")
	case "kills":
		lo.Must0(control.NewClient(task.Control).Kill(context.Background()))
	case "restarts":
		lo.Must0(control.NewClient(task.Control).Start(context.Background(), provider.Settings{FeatureGates: map[string]bool{"A": true, "B": true}}))
	case "waits", "deaf":
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt)
		lo.Must0(os.WriteFile(filepath.Join(task.Dir, waitingFile), nil, 0o600))
		<-signals
		if variant == "deaf" {
			time.Sleep(time.Hour)
		}
		result.State, result.Failure = report.Failed, &report.Failure{Step: "waiting"}
	}
	lo.Must0(os.WriteFile(filepath.Join(task.Dir, artifacts.ResultFile), lo.Must(json.Marshal(result)), 0o600))
}

type fakeCluster struct {
	dir    string
	broken chan error
	// hung are the answers of Hung, in turn.
	hung []error

	starts        []provider.Settings
	startErr      error
	saved, closed bool
}

func (c *fakeCluster) Start(_ context.Context, settings provider.Settings) error {
	c.starts = append(c.starts, settings)
	return c.startErr
}

func (c *fakeCluster) Hung(context.Context) error {
	answer := lo.FirstOrEmpty(c.hung)
	c.hung = lo.Drop(c.hung, 1)
	return answer
}

func (c *fakeCluster) Kill(context.Context) error              { return nil }
func (c *fakeCluster) Metrics(context.Context) (string, error) { return "", nil }
func (c *fakeCluster) Kubeconfig() string                      { return filepath.Join(c.dir, "kubeconfig") }
func (c *fakeCluster) ControllerLog() string                   { return filepath.Join(c.dir, "log") }
func (c *fakeCluster) CloudLog() string                        { return c.ControllerLog() }
func (c *fakeCluster) Broken() <-chan error                    { return c.broken }
func (c *fakeCluster) SaveLogs(context.Context) error          { c.saved = true; return nil }
func (c *fakeCluster) Close(context.Context) error             { c.closed = true; return nil }

// bench is a run on fake clusters.
type bench struct {
	Options
	t         *testing.T
	out       strings.Builder
	prepared  Prepared
	Artifacts *artifacts.Dir
	// onStart may change a cluster, or refuse to start it.
	onStart func(*fakeCluster) error

	mu       sync.Mutex
	clusters []*fakeCluster
}

// newBench has a spec s-1, s-2 and so on for each variant.
func newBench(t *testing.T, variants ...string) *bench {
	b := &bench{t: t, onStart: func(*fakeCluster) error { return nil }}
	b.prepared, b.Artifacts = Prepared{Karpenter: "v0", Worker: []string{lo.Must(os.Executable())}}, lo.Must(artifacts.Claim(t.TempDir()))
	b.Options = Options{
		Specs:   lo.Map(variants, func(v string, i int) framework.Spec { return framework.Spec{ID: fmt.Sprint("s-", i+1), Variant: v} }),
		Setup:   report.Setup{Procs: 1, Seed: new(int64(7))},
		Start:   b.start,
		Prepare: func(context.Context, int) (Prepared, error) { return b.prepared, nil },
		Rerun:   func(spec framework.Spec, seed int64) string { return fmt.Sprint(spec.Key(), " ", seed) },
		Out:     &b.out,
	}
	t.Cleanup(func() { lo.Must0(b.Artifacts.Release()) })
	return b
}

func (b *bench) start(_ context.Context, launch cluster.Request) (cluster.Cluster, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := &fakeCluster{dir: launch.Dir, broken: make(chan error, 1), starts: []provider.Settings{launch.Settings}}
	if err := b.onStart(c); err != nil {
		return nil, err
	}
	b.clusters = append(b.clusters, c)
	return c, os.WriteFile(c.ControllerLog(), []byte("before\n"), 0o600)
}

// run returns the report as it is on disk, having checked that every cluster is closed.
func (b *bench) run(ctx context.Context) report.Report {
	returned := Run(ctx, b.Options, b.Artifacts)
	if lo.SomeBy(b.clusters, func(c *fakeCluster) bool { return !c.closed }) {
		b.t.Error("a cluster was left open")
	}
	written := lo.Must(report.Read(b.Artifacts.String()))
	if returned.Summary("") != written.Summary("") {
		b.t.Errorf("the report on disk differs from this one:%s", returned.Summary(""))
	}
	return written
}

// onceWaiting calls act when so many specs have begun to wait.
func (b *bench) onceWaiting(specs int, act func()) {
	go func() {
		for b.t.Context().Err() == nil {
			if len(lo.Must(filepath.Glob(b.Artifacts.Path("specs/*/"+waitingFile)))) >= specs {
				act()
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
}

func states(r report.Report) string {
	return strings.Join(lo.Map(r.Specs, func(s report.Spec, _ int) string { return string(s.State) }), " ")
}
