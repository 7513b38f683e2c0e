// Package e2eframework fits Sawhorse into tests that use sigs.k8s.io/e2e-framework. Its Cluster takes the place of Kind,
// a team's own Features can inject faults there and have the invariants judged, and Sawhorse's specs are Features too.
//
// Time skips if the test runs under sawhorse exec, and is real under plain go test. Keep this package out of a
// controller: e2e-framework sets controller-runtime's logger as soon as it is imported.
package e2eframework

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/samber/lo"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/pkg/types"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc/scratch"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// Cluster is the embedded cluster, with Karpenter and the fake cloud, as a cluster provider for envfuncs.CreateCluster.
// The config file of envfuncs.CreateClusterWithConfig is a provider file, whose controller then takes the fake cloud's place.
//
// Under sawhorse exec it is that command's cluster, so a test can have only one at a time.
type Cluster struct {
	options launch.Options
	// refused is the first option that makes no sense here. The methods that take them cannot return an error.
	refused error

	// The rest is set while the cluster is up. Its record's Settings are what the controller runs with between specs.
	record     playground.Record
	config     *rest.Config
	controller provider.Controller
	destroy    func(context.Context) error
}

var _ types.E2EClusterProvider = (*Cluster)(nil)

// NewCluster returns a cluster that is not yet created.
func NewCluster() *Cluster { return &Cluster{} }

// WithFeatureGates is an option for envfuncs.CreateClusterWithOpts. Gates is a list such as "StaticCapacity=true".
func WithFeatureGates(gates string) types.ClusterOpts {
	return func(p types.E2EClusterProvider) {
		if c, ours := p.(*Cluster); ours {
			c.options.FeatureGates = gates
		}
	}
}

// SetDefaults changes nothing.
func (c *Cluster) SetDefaults() types.E2EClusterProvider { return c }

// WithName changes nothing, since a cluster shares no files or ports with another.
func (c *Cluster) WithName(string) types.E2EClusterProvider { return c }

// WithVersion makes Create fail, unless it names the version of Kubernetes that is embedded.
func (c *Cluster) WithVersion(version string) types.E2EClusterProvider {
	if version != "" && version != build.KubernetesVersion {
		c.refused = fmt.Errorf("the embedded cluster has Kubernetes %s, not %s; leave out the version, or use Kind", build.KubernetesVersion, version)
	}
	return c
}

// WithPath makes Create fail, since no program is called to make the cluster.
func (c *Cluster) WithPath(path string) types.E2EClusterProvider {
	if path != "" {
		c.refused = fmt.Errorf("the embedded cluster is compiled from source, and has no use for %s; leave out the path", path)
	}
	return c
}

// WithOpts applies options.
func (c *Cluster) WithOpts(opts ...types.ClusterOpts) types.E2EClusterProvider {
	for _, opt := range opts {
		opt(c)
	}
	return c
}

// CreateWithConfig is Create for the controller in a provider file.
func (c *Cluster) CreateWithConfig(ctx context.Context, providerFile string) (string, error) {
	c.options.Provider = providerFile
	return c.Create(ctx)
}

// Create returns the path of a kubeconfig once Karpenter is working. Args are flags for Karpenter.
func (c *Cluster) Create(ctx context.Context, args ...string) (string, error) {
	if c.refused != nil || c.destroy != nil {
		return c.record.Kubeconfig, c.refused
	}
	c.options.Clock, c.options.ControllerArgs = launch.RealClock, args
	l, err := launch.New(c.options, os.Stderr)
	if err != nil {
		return "", err
	}
	if record, underExec := execCluster(); underExec {
		err = c.borrow(ctx, l, record)
	} else {
		err = c.start(ctx, l)
	}
	if err == nil {
		c.config, err = clientcmd.BuildConfigFromFlags("", c.record.Kubeconfig)
	}
	if err != nil {
		return "", errors.Join(err, c.Destroy(ctx))
	}
	return c.record.Kubeconfig, nil
}

func (c *Cluster) start(ctx context.Context, l *launch.Launcher) error {
	if err := l.Prepare(ctx, launch.Plan{}); err != nil {
		return err
	}
	logs, err := scratch.New()
	if err != nil {
		return err
	}
	c.record = playground.Describe(l, provider.Settings{})
	started, err := l.Start(ctx, cluster.Request{Dir: logs.Path(), Settings: *c.record.Settings})
	if err != nil {
		return errors.Join(err, logs.Remove())
	}
	c.record.Kubeconfig, c.record.Logs, c.controller = started.Kubeconfig(), logs.Path(), started
	c.destroy = func(ctx context.Context) (broke error) {
		select {
		case broke = <-started.Broken():
		default:
		}
		return errors.Join(broke, started.Close(ctx), logs.Remove())
	}
	return nil
}

// execCluster finds the cluster of the sawhorse exec that runs this test, and never one that a user has kept up.
func execCluster() (playground.Record, bool) {
	store, err := playground.OpenStore()
	if err != nil {
		return playground.Record{}, false
	}
	return lo.Find(store.Peek(), func(record playground.Record) bool {
		return strings.HasPrefix(record.Name, "exec-") && record.Kubeconfig == os.Getenv(clientcmd.RecommendedConfigPathEnvVar)
	})
}

var execClusterTaken atomic.Bool

func (c *Cluster) borrow(ctx context.Context, l *launch.Launcher, record playground.Record) error {
	if record.Provider != playground.Describe(l, provider.Settings{}).Provider {
		return errors.New("sawhorse exec has started another provider than this test asks for; give both the same provider file, or neither one")
	}
	if execClusterTaken.Swap(true) {
		return errors.New("sawhorse exec has only one cluster, and it is in use; destroy that first, or use plain go test")
	}
	found, owner := *record.Settings, control.NewClient(record.Socket)
	record.Settings = new(l.Complete(found))
	c.record, c.controller = record, owner
	c.destroy = func(ctx context.Context) error {
		defer execClusterTaken.Store(false)
		return switchSettings(ctx, owner, *record.Settings, found)
	}
	return switchSettings(ctx, owner, found, *record.Settings)
}

// Destroy removes the cluster, and fails if one of its components had died. It leaves that of sawhorse exec to the command.
func (c *Cluster) Destroy(ctx context.Context) error {
	destroy := c.destroy
	if destroy == nil {
		return nil
	}
	c.destroy = nil
	return destroy(ctx)
}

// WaitForControlPlane returns at once, since Create has waited.
func (c *Cluster) WaitForControlPlane(context.Context, klient.Client) error { return c.up() }

// GetKubeconfig returns the path of an administrator's kubeconfig.
func (c *Cluster) GetKubeconfig() string { return c.record.Kubeconfig }

// GenerateKubeconfig returns the same path as GetKubeconfig.
func (c *Cluster) GenerateKubeconfig(...string) (string, error) { return c.record.Kubeconfig, c.up() }

// GetKubectlContext names the only context in the kubeconfig.
func (c *Cluster) GetKubectlContext() string { return "sawhorse" }

// KubernetesRestConfig is an administrator's, or nil before Create.
func (c *Cluster) KubernetesRestConfig() *rest.Config { return c.config }

// ExportLogs copies the log of each component into a directory.
func (c *Cluster) ExportLogs(_ context.Context, dest string) error {
	if err := c.up(); err != nil {
		return err
	}
	if err := os.MkdirAll(dest, 0o755); err != nil {
		return err
	}
	logs, err := os.ReadDir(c.record.Logs)
	for _, log := range slices.DeleteFunc(logs, os.DirEntry.IsDir) {
		text, unread := os.ReadFile(filepath.Join(c.record.Logs, log.Name()))
		err = errors.Join(err, unread, os.WriteFile(filepath.Join(dest, log.Name()), text, 0o644))
	}
	return err
}

func (c *Cluster) up() error {
	if c.destroy == nil {
		return errors.New("the cluster is not up; give it to envfuncs.CreateCluster in the environment's Setup")
	}
	return nil
}

func (c *Cluster) controllerLog() string {
	return filepath.Join(c.record.Logs, artifacts.ControllerLog)
}
