// Package simulator joins the cloud, the kubelets, the storage driver and the faults in one process.
package simulator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/cloud"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/csi"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/faults"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/instance"
	"github.com/karpenter-sawhorse/sawhorse/kwok/internal/kubelet"
)

// Options are the flags of the cloud's command, where they are explained.
type Options struct {
	HealthProbeAddress     string
	Record                 string
	LeaderElect            bool
	BootTime, PodStartTime time.Duration
	Heartbeat              time.Duration
	LiftAllStartupTaints   bool
	LiftTaints             []string
	KubeletsOnly           bool
}

// Run simulates until the context ends.
func Run(ctx context.Context, config *rest.Config, opts Options) error {
	mgr, err := newManager(config, opts)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	api, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	if err := record(ctx, mgr, opts.Record); err != nil {
		return fmt.Errorf("starting to record: %w", err)
	}
	cached := mgr.GetClient()
	board := faults.NewBoard(cached, api)
	kubelets := &kubelet.Kubelets{Client: cached, API: api, Board: board, PodStartTime: opts.PodStartTime, Heartbeat: opts.Heartbeat}
	placer := &faults.Controller{Client: cached, Board: board, Kubelets: kubelets}
	candidates := []client.Object{&corev1.Node{}}
	firstSteps := []func(context.Context) error{kubelets.CreateAnchor}

	if !opts.KubeletsOnly {
		machines := &cloud.Cloud{Client: cached, API: api, Board: board, BootTime: opts.BootTime, LiftAllStartupTaints: opts.LiftAllStartupTaints}
		driver := &csi.Driver{Client: cached, Board: board}
		kubelets.Machines, placer.Cloud = machines, machines
		candidates, firstSteps = append(candidates, &instance.Instance{}), append(firstSteps, driver.Announce)
		if err := errors.Join(machines.Register(mgr), driver.Register(ctx, mgr)); err != nil {
			return err
		}
	}
	// Asking for these now makes the manager fill their caches before it starts anything, and names a missing CRD.
	for _, kind := range append([]client.Object{&fault.Fault{}, &coordinationv1.Lease{}}, candidates...) {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("watching %T (are the fake cloud's CRDs installed?): %w", kind, err)
		}
	}
	if err := errors.Join(
		kubelets.Register(ctx, mgr), placer.Register(mgr, candidates...), liftTaints(mgr, opts.LiftTaints), readyAfter(mgr, firstSteps),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, opts Options) (manager.Manager, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent = -1, "sawhorse-cloud"
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), fault.AddToScheme(scheme), instance.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{
		Scheme:                        scheme,
		Metrics:                       metricsserver.Options{BindAddress: "0"},
		HealthProbeBindAddress:        opts.HealthProbeAddress,
		LeaderElection:                opts.LeaderElect,
		LeaderElectionID:              "sawhorse-cloud",
		LeaderElectionReleaseOnCancel: true,
		// A restart fails the run, so the lease outlasts a stall of the API server.
		LeaseDuration: new(2 * time.Minute),
		RenewDeadline: new(100 * time.Second),
		RetryPeriod:   new(10 * time.Second),
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Node{}:          {Label: kubelet.Simulated.AsSelector()},
				&corev1.Pod{}:           {Field: fields.OneTermNotEqualSelector("spec.nodeName", "")},
				&coordinationv1.Lease{}: {Namespaces: map[string]cache.Config{corev1.NamespaceNodeLease: {}}},
			},
		},
	})
}

// readyAfter takes the steps once this process leads, and reports ready when they are done.
func readyAfter(mgr manager.Manager, steps []func(context.Context) error) error {
	var done atomic.Bool
	return errors.Join(
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			for _, step := range steps {
				if err := step(ctx); err != nil {
					return err
				}
			}
			done.Store(true)
			return nil
		})),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("started", func(*http.Request) error {
			if !done.Load() {
				return errors.New("not yet leading, or still starting")
			}
			return nil
		}),
	)
}
