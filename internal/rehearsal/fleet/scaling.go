package fleet

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

// keyOf names a document as its object will be named, if it has a namespace.
func keyOf(d manifest.Document) string { return keyNear(d, d.GetKind(), d.GetName()) }

// keyNear names an object that a document refers to.
func keyNear(d manifest.Document, kind, name string) string {
	return NameOf(kind, cmp.Or(d.GetNamespace(), metav1.NamespaceDefault), name)
}

func copyOf(d manifest.Document) manifest.Document {
	d.Unstructured = d.DeepCopy()
	return d
}

func isAutoscaler(d manifest.Document) bool {
	return slices.Contains([]string{"HorizontalPodAutoscaler.autoscaling", "ScaledObject.keda.sh"}, d.GroupVersionKind().GroupKind().String())
}

// targetOf is the workload that an autoscaler scales, or that a Rollout takes its pods from. It is empty for all else.
func targetOf(d manifest.Document) string {
	ref := mappingAt(d.Object, "spec", "scaleTargetRef")
	if isRollout(d) {
		ref = mappingAt(d.Object, "spec", "workloadRef")
	} else if !isAutoscaler(d) {
		return ""
	}
	if ref == nil {
		return ""
	}
	return keyNear(d, cmp.Or(textAt(ref, "kind"), "Deployment"), textAt(ref, "name"))
}

// controllers do to workloads what the controllers of autoscalers and Rollouts would, since those do not run here.
type controllers struct {
	*adapter
	// latest has the last version so far of each document, as it was given.
	latest map[string]manifest.Document
	// over has the keys of the autoscalers and Rollouts that refer to a workload.
	over map[string][]string
}

// resolve returns a batch in which Rollouts are Deployments, and workloads have the replicas that their autoscalers
// allow. An edit of one object brings in the others that it changes.
func (c controllers) resolve(batch []manifest.Document) (resolved []manifest.Document, err error) {
	given, changed := map[string]bool{}, map[string]bool{}
	for _, d := range batch {
		c.latest[keyOf(d)], given[keyOf(d)] = d, true
		if d.GetKind() != "Pod" && rank(d.Unstructured) >= 0 || isRollout(d) { // which adapting changes, and a later batch may need
			c.latest[keyOf(d)] = copyOf(d)
		}
		if target := targetOf(d); target != "" {
			c.over[target], changed[target] = lo.Union(c.over[target], []string{keyOf(d)}), true
		}
	}
	for _, d := range batch {
		for _, rollout := range lo.Filter(c.referrers(d), func(other manifest.Document, _ int) bool { return isRollout(other) }) {
			changed[keyOf(rollout)] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		if d, known := c.latest[key]; known && !given[key] {
			batch = append(slices.Clip(batch), d)
		}
	}
	for _, d := range batch {
		referrers := c.referrers(d)
		if len(referrers) > 0 || isRollout(d) {
			d = copyOf(d)
		}
		if isRollout(d) {
			err = cmp.Or(err, c.completeRollout(d))
		}
		for _, other := range referrers {
			if isAutoscaler(other) {
				err = cmp.Or(err, c.scale(d, other))
			} else if scaleDown := textAt(other.Object, "spec", "workloadRef", "scaleDown"); scaleDown != "" && scaleDown != "never" {
				put(d.Object, int64(0), "spec", "replicas")
			}
		}
		if !isAutoscaler(d) {
			resolved = append(resolved, asDeployment(d))
		} else if _, known := c.latest[targetOf(d)]; !known {
			c.leaveOut("Autoscalers whose workload is not in the files", nameOf(d.Unstructured))
			c.incomplete = true
		}
	}
	return resolved, err
}

func (c controllers) referrers(d manifest.Document) []manifest.Document {
	return lo.FilterMap(slices.Sorted(slices.Values(c.over[keyOf(d)])), func(key string, _ int) (manifest.Document, bool) {
		return c.latest[key], targetOf(c.latest[key]) == keyOf(d)
	})
}

// scale keeps a workload's replicas within an autoscaler's range. There is no load that could move them further.
func (c controllers) scale(workload, autoscaler manifest.Document) (err error) {
	number := func(field string, unset int64) int64 {
		value := valueAt(autoscaler.Object, "spec", field)
		if n, ok := value.(int64); ok && n >= 0 {
			return n
		} else if value != nil {
			err = autoscaler.Errorf([]string{"spec", field}, "must be a number of replicas, not %v", value)
		}
		return unset
	}
	stated := valueAt(workload.Object, "spec", "replicas")
	replicas, isNumber := stated.(int64)
	if stated == nil {
		replicas = 1
	} else if !isNumber { // which decoding will complain of
		return nil
	}
	least, most := number("minReplicas", 1), number("maxReplicas", math.MaxInt32)
	if autoscaler.GetKind() == "ScaledObject" {
		least, most = number("minReplicaCount", 0), number("maxReplicaCount", 100) // KEDA's defaults
	} else if replicas == 0 { // which switches a HorizontalPodAutoscaler off
		return err
	}
	annotations := autoscaler.GetAnnotations()
	if paused, failure := strconv.ParseInt(annotations["autoscaling.keda.sh/paused-replicas"], 10, 32); failure == nil {
		least, most = paused, paused
	} else if annotations["autoscaling.keda.sh/paused"] == "true" {
		return err
	}
	if least > most {
		return autoscaler.Errorf([]string{"spec"}, "the least replicas, %d, are more than the most, %d", least, most)
	}
	if lo.SomeBy(mappingsAt(autoscaler.Object, "spec", "triggers"), func(trigger fields) bool { return trigger["type"] == "cron" }) {
		c.notes.Warnings.Add("The cron trigger of %s is not simulated; raise its minReplicaCount with --then to rehearse those hours", keyOf(autoscaler))
	}
	replicas = min(max(replicas, least), most)
	put(workload.Object, replicas, "spec", "replicas")
	c.notes.Substituted.Add("%s has %d replicas, within the range of its %s, since there is no load to scale it", keyOf(workload), replicas, autoscaler.GetKind())
	return err
}
