// Package snapshot reads a live cluster, and saves as manifests what a rehearsal needs to begin with its very fleet.
package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/existing"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
)

// Stdout is the path that stands for the standard output.
const Stdout = "-"

const pageSize = 500

// kinds are read in this order, with the NodeClasses that the pools name after the pools. Nodes come after pods, so that
// no pod is on a node that is too new to be there.
var kinds = []string{
	"NodePool.karpenter.sh", "NodeOverlay.karpenter.sh",
	"Namespace", "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "LimitRange", "ResourceQuota", "PodDisruptionBudget.policy",
	"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch", "CronJob.batch", "Pod",
	"StorageClass.storage.k8s.io", "PersistentVolumeClaim", "PersistentVolume", "NodeClaim.karpenter.sh", "Node",
}

// Options say which cluster to read, and where to save it.
type Options struct {
	// Kubeconfig may be empty, for the one that kubectl would use. Context may not.
	Kubeconfig, Context string
	// Path is a file, or Stdout.
	Path             string
	Stdout, Progress io.Writer
}

// Save only lists objects, and returns how many of each kind it has saved. The file appears whole or not at all.
func Save(ctx context.Context, opts Options) (counts map[string]int, err error) {
	connection, err := existing.Connect(opts.Kubeconfig, opts.Context)
	if err != nil {
		return nil, err
	}
	var draft *os.File
	if opts.Path != Stdout { // first, so that a wrong path costs no wait
		if draft, err = os.CreateTemp(filepath.Dir(opts.Path), ".snapshot-"); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", opts.Path, errors.Unwrap(err))
		}
		defer func() { _, _ = draft.Close(), os.Remove(draft.Name()) }()
	}
	fmt.Fprintf(opts.Progress, "Reading the cluster of %s\n", connection)
	text, counts, err := take(ctx, connection.Config)
	if err != nil {
		return nil, err
	}
	if draft == nil {
		_, err = opts.Stdout.Write(text)
	} else if _, err = draft.Write(text); err == nil {
		err = os.Rename(draft.Name(), opts.Path)
	}
	return counts, err
}

// reader lists the objects of one cluster.
type reader struct {
	api  client.Client
	next http.RoundTripper
	// date is that of the API server's latest answer. The cluster's clock need not be this machine's.
	date atomic.Pointer[time.Time]

	text   bytes.Buffer
	counts map[string]int
}

// RoundTrip implements http.RoundTripper.
func (r *reader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			r.date.Store(&date)
		}
	}
	return response, err
}

func take(ctx context.Context, config *rest.Config) (text []byte, counts map[string]int, err error) {
	r := &reader{counts: map[string]int{}}
	r.date.Store(new(time.Now()))
	config = rest.CopyConfig(config)
	config.Timeout = time.Minute
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		r.next = next
		return r
	})
	if r.api, err = client.New(config, client.Options{}); err != nil {
		return nil, nil, err
	}
	r.text.WriteString("# A snapshot of a cluster, for sawhorse rehearse -f. It is not meant for kubectl apply.\n")
	for _, kind := range kinds {
		if err := r.read(ctx, schema.ParseGroupKind(kind)); err != nil {
			return nil, nil, err
		}
		if r.counts["NodePool"] == 0 {
			return nil, nil, errors.New("the cluster has no NodePool of karpenter.sh; check the context, and that Karpenter v1 is installed")
		}
	}
	return r.text.Bytes(), r.counts, nil
}

// read adds the objects of a kind, if the cluster serves it.
func (r *reader) read(ctx context.Context, kind schema.GroupKind) error {
	mapping, err := r.api.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("the cluster does not answer: %w", err)
	}
	var classes []schema.GroupKind
	for token, more := "", true; more; more = token != "" {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(mapping.GroupVersionKind)
		if err := r.api.List(ctx, page, client.Limit(pageSize), client.Continue(token)); err != nil {
			return fmt.Errorf("a snapshot must list %s in every namespace: %w", mapping.Resource.GroupResource(), err)
		}
		for _, object := range page.Items {
			if ref, found, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "spec", "nodeClassRef"); found {
				classes = append(classes, schema.GroupKind{Group: ref["group"], Kind: ref["kind"]})
			}
			if err := r.add(&object); err != nil {
				return err
			}
		}
		token = page.GetContinue()
	}
	for _, class := range lo.Uniq(classes) {
		if strings.HasSuffix(class.Kind, "NodeClass") { // so that a pool cannot have any other kind read
			err = errors.Join(err, r.read(ctx, class))
		}
	}
	return err
}

func (r *reader) add(object *unstructured.Unstructured) error {
	if needless(object) {
		return nil
	}
	reduced, err := reduce(object)
	if err != nil {
		return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
	}
	if object.GetKind() == "Node" {
		annotate(reduced, fleet.SeenAtAnnotation, r.date.Load().UTC().Format(time.RFC3339))
	}
	text, err := yaml.Marshal(reduced.Object)
	r.text.WriteString("---\n")
	r.text.Write(text)
	r.counts[object.GetKind()]++
	return err
}

// needless reports whether an object is over, or is one that the rehearsal's cluster makes for itself.
func needless(object *unstructured.Unstructured) bool {
	switch object.GetKind() {
	case "PriorityClass":
		return strings.HasPrefix(object.GetName(), "system-")
	case "ReplicaSet":
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		return replicas == 0 || lo.FromPtr(metav1.GetControllerOf(object)).Kind == "Deployment"
	case "Node":
		return object.GetName() == "sawhorse-anchor"
	}
	return fleet.Finished(object)
}
