// Package fleet turns manifests that were written for a real cluster into ones that the fake cloud can run,
// and notes every way in which they differ.
package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// Fleet is all that a rehearsal will ever apply.
type Fleet struct {
	// Batches are in the order in which they were given, each in the order in which to apply it.
	Batches [][]*Object
	// Pools and Workloads have every version of each.
	Pools     []*Pool
	Workloads []*Workload
	// VolumeZones are those that StorageClasses and volumes name.
	VolumeZones []string
	// Running is empty unless the files have nodes.
	Running Running
}

// Object is a manifest that is ready to apply.
type Object struct {
	*unstructured.Unstructured
	// Place is its file and line, and empty for one that was generated.
	Place string
	// Workload is set if it has pods, and Pool if it is a NodePool.
	Workload *Workload
	Pool     *Pool

	// typed is nil for a kind that only the cluster can judge.
	typed runtime.Object
}

func (o *Object) String() string { return nameOf(o.Unstructured) }

// RunsPods reports whether it may cause a launch, and so should wait until the pools are ready.
func (o *Object) RunsPods() bool { return rank(o.Unstructured) >= rank(blank("Deployment", "", "")) }

// adapter holds what Adapt has learnt so far.
type adapter struct {
	Fleet
	notes *report.Notes
	// documents are all that were given.
	documents []manifest.Document
	// known has the latest version of each object, by its name.
	known map[string]*Object
	// leftOut has the names of objects by the reason.
	leftOut map[string][]string
	// created has the names of missing objects by their kind.
	created map[string][]string
	// given has the documents by their keys, and unknown the names of those that may make pods and are not simulated.
	given   map[string]manifest.Document
	unknown []string
	// podLabels has those of every pod, by its namespace.
	podLabels map[string][]labels.Set
	// These name the workloads whose pods do not say how long they take.
	slowToStart, slowToStop []string
	// incomplete is set once a workload, or what may be one, is left out.
	incomplete bool
	// runningPods has the pods on the Running nodes, by the name of their workload.
	runningPods map[string][]manifest.Document
}

func newAdapter(documents []manifest.Document, notes *report.Notes) *adapter {
	return &adapter{
		notes: notes, documents: documents, given: lo.KeyBy(documents, keyOf),
		known: map[string]*Object{}, leftOut: map[string][]string{}, created: map[string][]string{}, podLabels: map[string][]labels.Set{},
	}
}

// Adapt takes batches of manifests, of which the first is applied at the start and the others later.
func Adapt(batches [][]manifest.Document, notes *report.Notes) (*Fleet, error) {
	a := newAdapter(slices.Concat(batches...), notes)
	defer a.summarise()
	if err := a.takeRunning(batches); err != nil {
		return nil, err
	}
	c := controllers{a, map[string]manifest.Document{}, map[string][]string{}}
	for _, documents := range batches {
		documents, err := c.resolve(documents)
		if err != nil {
			return nil, err
		}
		batch, err := a.adaptBatch(documents)
		if err != nil {
			return nil, err
		}
		a.Batches = append(a.Batches, batch)
	}
	if len(a.Pools) == 0 {
		return nil, ErrNoPool
	}
	a.findClassVersions(batches)
	a.warnOfIdleBudgets()
	a.leaveOutForeignPods()
	a.addSampleWorkloads()
	for i := range a.Batches {
		a.complete(i)
	}
	if err := a.placePods(); err != nil {
		return nil, err
	}
	for _, batch := range a.Batches {
		slices.SortFunc(batch, func(x, y *Object) int {
			return cmp.Or(cmp.Compare(rank(x.Unstructured), rank(y.Unstructured)), cmp.Compare(x.String(), y.String()))
		})
		a.Workloads = append(a.Workloads, lo.FilterMap(batch, func(o *Object, _ int) (*Workload, bool) { return o.Workload, o.Workload != nil })...)
	}
	slices.SortStableFunc(a.Pools, func(x, y *Pool) int { return cmp.Compare(x.Name, y.Name) })
	return &a.Fleet, nil
}

// ErrNoPool is the error for files that give Karpenter nothing to do.
var ErrNoPool = errors.New("the files have no NodePool of karpenter.sh; add yours with another -f, for instance the output of `kubectl get nodepools -o yaml`")

func (a *adapter) adaptBatch(documents []manifest.Document) ([]*Object, error) {
	batch := map[string]*Object{}
	for _, document := range documents {
		object, err := a.adapt(document)
		if err != nil {
			return nil, err
		}
		if object == nil {
			continue
		}
		other, twice := batch[object.String()]
		switch {
		case !twice:
			batch[object.String()] = object
			if object.Pool != nil {
				a.Pools = append(a.Pools, object.Pool)
			}
		case !reflect.DeepEqual(other.Object, object.Object):
			return nil, fmt.Errorf("%s and %s define the %s differently; leave one out, or apply it later with --then. "+
				"Of several overlays, name one", other.Place, object.Place, NameOf(document.GetKind(), document.GetNamespace(), document.GetName()))
		}
	}
	return lo.Values(batch), nil
}

// adapt returns nil for what is left out.
func (a *adapter) adapt(d manifest.Document) (*Object, error) {
	if !d.IsManifest() { // Read has warned of it
		a.incomplete = true
		return nil, nil
	}
	if isForeignClass(d.Unstructured) {
		return a.kwokClass(d), nil
	}
	if why := a.whyLeftOut(d); why == unusedKind && mayMakePods(d) {
		a.unknown, a.incomplete = append(a.unknown, nameOf(d.Unstructured)), true
		return nil, nil
	} else if why != "" {
		a.leaveOut(why, nameOf(d.Unstructured))
		a.incomplete = a.incomplete || why == helmHook
		return nil, nil
	}
	k := kinds[rank(d.Unstructured)]
	if err := tidyMetadata(d, k); err != nil {
		return nil, err
	}
	object := &Object{Unstructured: d.Unstructured, Place: d.Place()}
	a.upgrade(d, k)
	a.trim(d, k)
	if err := a.fillPlaceholders(d); err != nil {
		return nil, err
	}
	if typed, err := scheme.Scheme.New(k.GroupVersionKind); err == nil {
		if err := d.Decode(typed); err != nil && !errors.Is(err, manifest.ErrUnknownField) { // the cluster names all of those
			return nil, err
		}
		object.typed = typed
	}
	switch {
	case k.Kind == "NodePool":
		return object, a.adaptPool(d, object)
	case k.pod != nil:
		return object, a.adaptWorkload(d, object, k)
	}
	return object, nil
}

func (a *adapter) whyLeftOut(d manifest.Document) string {
	owned := lo.SomeBy(mappingsAt(d.Object, "metadata", "ownerReferences"), func(owner fields) bool {
		other, given := a.given[keyNear(d, textAt(owner, "kind"), textAt(owner, "name"))]
		return given && (isRollout(other) || rank(other.Unstructured) >= 0 && kinds[rank(other.Unstructured)].pod != nil)
	})
	switch i := rank(d.Unstructured); {
	case i < 0:
		return unusedKind
	case owned && kinds[i].pod != nil:
		return "Made by another object in the files"
	case textAt(d.Object, "metadata", "annotations", "helm.sh/hook") != "" && kinds[i].pod != nil:
		return helmHook
	}
	return ""
}

const (
	unusedKind = "Kinds that are not simulated"
	helmHook   = "Helm's hooks"
)

func (a *adapter) leaveOut(why, name string) { a.leftOut[why] = append(a.leftOut[why], name) }

// tidyMetadata keeps only the name, the labels and the annotations that something reads.
func tidyMetadata(d manifest.Document, k kind) error {
	metadata := mappingAt(d.Object, "metadata")
	if prefix := textAt(metadata, "generateName"); metadata["name"] == nil && prefix != "" {
		metadata["name"] = prefix + "1"
	}
	if metadata["name"] == nil {
		return d.Errorf([]string{"metadata", "name"}, "the %s has no name; give it one", k.Kind)
	}
	namespace := metadata["namespace"]
	d.Object["metadata"] = lo.PickByKeys(metadata, []string{"name", "labels", "annotations"})
	if k.namespaced {
		if namespace == nil || namespace == "" {
			namespace = "default"
		}
		put(d.Object, namespace, "metadata", "namespace")
	}
	trimAnnotations(mappingAt(d.Object, "metadata"))
	drop(d.Object, "status")
	return nil
}

func trimAnnotations(metadata fields) {
	annotations := mappingAt(metadata, "annotations")
	maps.DeleteFunc(annotations, func(key string, _ any) bool {
		return !lo.SomeBy([]string{"karpenter.sh/do-not-", "karpenter.sh/disruption-cost", "sawhorse.test/", "pod-deletion-cost", "kwok.x-k8s.io/", defaultClass},
			func(part string) bool { return strings.Contains(key, part) })
	})
}

// trim takes out, or replaces, what only a real cluster could act on.
func (a *adapter) trim(d manifest.Document, k kind) {
	switch k.Kind {
	case "ServiceAccount":
		drop(d.Object, "secrets", "imagePullSecrets")
	case "StorageClass":
		a.adaptStorageClass(d.Unstructured)
	case "PersistentVolume":
		a.adaptVolume(d.Unstructured)
	case "NodePool":
		a.completeClassRef(d)
	case "Job":
		trimJob(d.Object)
		a.timeJob(d, k)
	case "CronJob":
		if valueAt(d.Object, "spec", "timeZone") == nil { // or it would follow this machine's, where a managed cluster has UTC
			put(d.Object, "UTC", "spec", "timeZone")
		}
		a.timeJob(d, k)
	}
	for _, claim := range claimsIn(d.Unstructured) {
		drop(claim, "dataSource", "dataSourceRef", "volumeAttributesClassName")
	}
	if pod := mappingAt(d.Object, k.pod...); k.pod != nil && pod != nil {
		a.trimPod(d.Unstructured, pod)
	}
}

// summarise writes the notes that list many objects each.
func (a *adapter) summarise() {
	a.noteGuessedTimes()
	a.warnOfUnknownKinds()
	for _, kind := range slices.Sorted(maps.Keys(a.created)) {
		a.notes.Substituted.Add("Not in the files, and so created: %s %s", kind, some(a.created[kind]))
	}
	for _, why := range slices.Sorted(maps.Keys(a.leftOut)) {
		names := lo.Uniq(slices.Sorted(slices.Values(a.leftOut[why])))
		if why == unusedKind {
			names = lo.Map(lo.PartitionBy(names, func(name string) string { return strings.Fields(name)[0] }), func(alike []string, _ int) string {
				if len(alike) == 1 {
					return alike[0]
				}
				return fmt.Sprintf("%s (%d)", strings.Fields(alike[0])[0], len(alike))
			})
		}
		a.notes.Ignored.Add("%s: %s", why, strings.Join(names, ", "))
	}
}
