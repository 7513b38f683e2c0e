package playground

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// answerTimeout is how long, in real time, a cluster may take to answer or to act on a fault.
const answerTimeout = time.Minute

// Session is a command's connection to a cluster that is up.
type Session struct {
	Record
	owner *control.Client
	api   client.Client
	cloud provider.InstanceFinder
}

// connect reads only the cluster's own kubeconfig.
func connect(record Record, timeout time.Duration) (*Session, error) {
	if err := errors.Join(record.Ready(), fault.AddToScheme(scheme.Scheme)); err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", record.Kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Timeout, config.WarningHandler = -1, timeout, rest.NoWarnings{}
	api, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	cloud, err := kwok.Provider(kwok.Options{Config: config})
	return &Session{Record: record, owner: control.NewClient(record.Socket), api: api, cloud: cloud.Instances}, err
}

// Explain replaces a broken connection with the reason for which the cluster has just ended, if it has. Its owner records
// that once the rest of the cluster is gone, which takes a moment.
func (s *Session) Explain(ctx context.Context, err error) error {
	store, unopened := OpenStore()
	if _, broken := errors.AsType[*url.Error](err); broken && unopened == nil {
		_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Second, true, func(context.Context) (bool, error) {
			record, ended := lo.Find(store.Peek(), func(record Record) bool { return record.Name == s.Name && record.Ended != "" })
			if ended {
				err = errors.New(record.Ended)
			}
			return ended, nil
		})
	}
	return err
}

// Now is the time in the cluster.
func (s *Session) Now(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return s.owner.Now(ctx)
}

// Skip passes d of the cluster's time, or as much as it can before ctx ends, and returns the time before and after.
func (s *Session) Skip(ctx context.Context, d time.Duration) (before, after time.Time, err error) {
	if before, err = s.Now(context.WithoutCancel(ctx)); err != nil {
		return before, after, err
	}
	if err = s.owner.Skip(ctx, d); err == nil || ctx.Err() != nil {
		after, err = s.Now(context.WithoutCancel(ctx))
	}
	return before, after, err
}

// Snapshot reads all that a status shows.
func (s *Session) Snapshot(ctx context.Context) (_ *diagnose.Snapshot, err error) {
	var (
		nodes  corev1.NodeList
		claims karpv1.NodeClaimList
		pools  karpv1.NodePoolList
		pods   corev1.PodList
		pdbs   policyv1.PodDisruptionBudgetList
		events corev1.EventList
		faults fault.FaultList
	)
	for _, list := range []client.ObjectList{&nodes, &claims, &pools, &pods, &pdbs, &events, &faults} {
		if err := s.api.List(ctx, list); err != nil {
			return nil, err
		}
	}
	snapshot := &diagnose.Snapshot{
		Settings: lo.FromPtr(s.Settings), Down: s.Settings == nil, Events: diagnose.Events{},
		Nodes: lo.ToSlicePtr(nodes.Items), NodeClaims: lo.ToSlicePtr(claims.Items), NodePools: lo.ToSlicePtr(pools.Items),
		Pods: lo.ToSlicePtr(pods.Items), PDBs: lo.ToSlicePtr(pdbs.Items), Faults: lo.ToSlicePtr(faults.Items),
	}
	for _, event := range events.Items {
		snapshot.Events.Add(&event)
	}
	if snapshot.Instances, err = s.instances(ctx); err != nil {
		return nil, err
	}
	snapshot.Now, err = s.Now(ctx) // last, so that nothing is from the future
	return snapshot, err
}

func instanceList() *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "cloud.sawhorse.test/v1alpha1", Kind: "InstanceList"}}
}

func (s *Session) instances(ctx context.Context) ([]diagnose.Instance, error) {
	instances, err := s.cloud.ListInstances(ctx)
	if err != nil {
		return nil, err
	}
	// A provider does not tell their ages.
	objects := instanceList()
	if err := s.api.List(ctx, objects); err != nil {
		return nil, err
	}
	byName := lo.KeyBy(objects.Items, func(object metav1.PartialObjectMetadata) string { return object.Name })
	return lo.FilterMap(instances, func(instance provider.Instance, _ int) (diagnose.Instance, bool) {
		object, found := byName[path.Base(instance.ProviderID)]
		return diagnose.Instance{Instance: instance, Name: object.Name, Launched: object.CreationTimestamp.Time}, found
	}), nil
}

// Nodes names what a fault can target: Karpenter's Nodes, and the instances, whose Nodes take their names.
func (s *Session) Nodes(ctx context.Context) ([]string, error) {
	nodes, err := s.names(ctx, &corev1.NodeList{}, client.HasLabels{karpv1.NodePoolLabelKey})
	if err != nil {
		return nil, err
	}
	instances, err := s.names(ctx, instanceList())
	return slices.Sorted(slices.Values(lo.Union(nodes, instances))), err
}

// NodePools names the NodePools.
func (s *Session) NodePools(ctx context.Context) ([]string, error) {
	return s.names(ctx, &karpv1.NodePoolList{})
}

// Faults names the Faults.
func (s *Session) Faults(ctx context.Context) ([]string, error) {
	return s.names(ctx, &fault.FaultList{})
}

func (s *Session) names(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (names []string, err error) {
	if err := s.api.List(ctx, list, opts...); err != nil {
		return nil, fmt.Errorf("asking the cluster %s: %w", s.Name, err)
	}
	err = meta.EachListItem(list, func(object runtime.Object) error {
		names = append(names, object.(client.Object).GetName())
		return nil
	})
	return names, err
}
