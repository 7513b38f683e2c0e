package fleet

import (
	"cmp"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
)

const (
	// rolloutAnnotation holds the name of the Argo Rollout that a Deployment runs the pods of.
	rolloutAnnotation = "sawhorse.test/rollout"
	// rolloutSuffix ends the name of that Deployment, since a Rollout often has the name of a real one.
	rolloutSuffix = "-argo-rollout"
)

func isRollout(d manifest.Document) bool {
	return d.GroupVersionKind().GroupKind().String() == "Rollout.argoproj.io"
}

// completeRollout fills in the pods that a Rollout takes from another workload.
func (c controllers) completeRollout(d manifest.Document) error {
	c.notes.Substituted.Add("%s runs as a Deployment: an update has its surge, but not its steps, pauses or analyses", keyOf(d))
	target := targetOf(d)
	if target == "" {
		return nil
	}
	source, known := c.latest[target]
	if !known {
		return d.Errorf([]string{"spec", "workloadRef"}, "the Rollout takes its pods from the %s, which is not in the files; add it", target)
	}
	spec := mappingAt(source.DeepCopy().Object, "spec")
	if source.GetKind() == "PodTemplate" {
		spec = source.DeepCopy().Object
	}
	put(d.Object, spec["template"], "spec", "template")
	if valueAt(d.Object, "spec", "selector") == nil {
		put(d.Object, spec["selector"], "spec", "selector")
	}
	return nil
}

// asDeployment turns a Rollout into the Deployment that keeps its pods in the same way, and leaves all else alone.
func asDeployment(d manifest.Document) manifest.Document {
	if !isRollout(d) {
		return d
	}
	given := mappingAt(d.Object, "spec")
	update := lo.PickByKeys(mappingAt(given, "strategy", "canary"), []string{"maxSurge", "maxUnavailable"})
	if valueAt(given, "strategy", "blueGreen") != nil {
		update = fields{"maxSurge": "100%", "maxUnavailable": cmp.Or[any](valueAt(given, "strategy", "blueGreen", "maxUnavailable"), int64(0))}
	}
	d.Object["spec"] = lo.PickByKeys(given, []string{"replicas", "selector", "template", "minReadySeconds"})
	put(d.Object, update, "spec", "strategy", "rollingUpdate")
	put(d.Object, d.GetName(), "metadata", "annotations", rolloutAnnotation)
	d.SetGroupVersionKind(blank("Deployment", "", "").GroupVersionKind())
	if d.GetName() != "" {
		d.SetName(d.GetName() + rolloutSuffix)
	}
	return d
}

// workloadName is what the user calls the object.
func workloadName(object *Object) string {
	if name := object.GetAnnotations()[rolloutAnnotation]; name != "" {
		return NameOf("Rollout", object.GetNamespace(), name)
	}
	return object.String()
}

// ObjectName is the name in the cluster of the object that has its pods, which for a Rollout is a Deployment.
func (w *Workload) ObjectName() string {
	if name, isRollout := strings.CutPrefix(w.Name, "Rollout "); isRollout {
		return "Deployment " + name + rolloutSuffix
	}
	return w.Name
}
