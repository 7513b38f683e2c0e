package generate

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
)

func (g *generator) addStep() {
	kinds := []func() []cases.Step{g.scale, g.scale, g.scale, g.editPool, g.editPool, g.driftPool, g.deleteObject, g.deleteRunning}
	if !g.theirs {
		kinds = append(kinds, g.newWorkload, g.newWorkload, g.newSurrounding, g.editClass)
	}
	if g.Has("volumes") || g.Has("volumeClaimTemplates") {
		kinds = append(kinds, g.stuckVolumes, g.stuckVolumes)
	}
	for _, optional := range []lo.Tuple2[string, func() []cases.Step]{
		{A: "rollout", B: g.rollOut}, {A: "node edits", B: g.editNode}, {A: "restarts", B: g.restart}, {A: "bare pods", B: g.ungate},
		{A: "node faults", B: g.nodeFault}, {A: "cloud faults", B: g.cloudFault}, {A: "API faults", B: g.apiFault},
	} {
		if g.on(optional.A) {
			kinds = append(kinds, slices.Repeat([]func() []cases.Step{optional.B}, 5)...)
		}
	}
	for before := len(g.Steps); len(g.Steps) == before; { // deleteRunning always has one
		g.then(pick(g, kinds...))
	}
}

// then adds steps after the last: soon enough to meet Karpenter in the middle of its answer to that, or later.
func (g *generator) then(draw func() []cases.Step) {
	last := lo.LastOrEmpty(g.Steps)
	at := last.At + last.Downtime + time.Duration(pick(g, 2, 8, 20, 30, 45, 60, 75, 90, 120))*time.Second
	for _, step := range draw() {
		step.At += at
		g.Steps = append(g.Steps, step)
	}
}

// postpone creates something that pods need only after them, as a tool that applies a whole folder may.
func (g *generator) postpone() []cases.Step {
	needed := g.live("NodePool", "KWOKNodeClass", "StorageClass", "PersistentVolumeClaim", "PersistentVolume", "DeviceClass", "ResourceClaim", "PodTemplate")
	return g.editOne(needed, func(o cases.Object) cases.Step {
		g.Drop(o)
		return cases.Step{Apply: o}
	})
}

// editOne edits one of the objects, if there is any.
func (g *generator) editOne(objects []cases.Object, edit func(cases.Object) cases.Step) []cases.Step {
	if len(objects) == 0 {
		return nil
	}
	return []cases.Step{edit(pick(g, objects...))}
}

// set patches one field. Nil removes it.
func set(o cases.Object, value any, path ...string) cases.Step {
	patch := cases.Named(o)
	lo.Must0(unstructured.SetNestedField(patch.Object, value, path...)) // there is nothing in its way
	return cases.Step{Apply: patch}
}

func listOf[T any](items []T) []any {
	return lo.Map(items, func(item T, _ int) any { return fieldsOf(&item) })
}

func isStatic(pool cases.Object) bool {
	_, static, _ := unstructured.NestedFieldNoCopy(pool.Object, "spec", "replicas")
	return static
}

// revision differs from step to step.
func (g *generator) revision() string {
	return fmt.Sprint(int(lo.LastOrEmpty(g.Steps).At.Seconds()) + 1)
}

func (g *generator) scale() []cases.Step {
	static := lo.Filter(g.live("NodePool"), func(pool cases.Object, _ int) bool { return isStatic(pool) })
	return g.editOne(append(g.live("Deployment", "StatefulSet"), static...), func(o cases.Object) cases.Step {
		replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
		return set(o, pick(g, 0, 1, replicas/2, max(replicas-1, 0), replicas+1, replicas+2), "spec", "replicas")
	})
}

func (g *generator) rollOut() []cases.Step {
	return g.editOne(g.live("Deployment", "StatefulSet", "DaemonSet"), func(o cases.Object) cases.Step {
		step := g.revise(o)
		if !g.theirs && g.chance(0.4) {
			key, values := g.nodeLabel()
			lo.Must0(unstructured.SetNestedField(step.Apply.Object, pick(g, values...), "spec", "template", "spec", "nodeSelector", key))
		}
		return step
	})
}

func (g *generator) ungate() []cases.Step {
	gated := lo.Filter(g.live("Pod"), func(pod cases.Object, _ int) bool {
		return cases.Case{Objects: []cases.Object{pod}}.Has("schedulingGates")
	})
	return g.editOne(gated, func(pod cases.Object) cases.Step { return set(pod, nil, "spec", "schedulingGates") })
}

func (g *generator) driftPool() []cases.Step {
	return g.editOne(g.live("NodePool"), g.revise)
}

func (g *generator) driftAll() []cases.Step {
	return lo.Map(g.live("NodePool"), func(pool cases.Object, _ int) cases.Step { return g.revise(pool) })
}

// revise changes the template of a pool or a workload, in a way that means nothing else.
func (g *generator) revise(o cases.Object) cases.Step {
	return set(o, g.revision(), "spec", "template", "metadata", "annotations", "example.com/revision")
}

func (g *generator) editPool() []cases.Step {
	if g.theirs {
		return nil
	}
	return g.editOne(g.live("NodePool"), func(pool cases.Object) cases.Step {
		switch choice := g.IntN(8); {
		case choice == 0 && !isStatic(pool):
			return set(pool, pick[any](g, nil, fieldsOf(&karpv1.NodePoolSpec{Limits: g.limits()})["limits"]), "spec", "limits")
		case choice == 1 && !isStatic(pool):
			return set(pool, pick[int64](g, 1, 50), "spec", "weight")
		case choice == 2:
			return set(pool, listOf(g.budgets()), "spec", "disruption", "budgets")
		case choice == 3:
			return set(pool, pick(g, "0s", "2m", "Never"), "spec", "disruption", "consolidateAfter")
		case choice == 4 && g.on("taints"):
			return set(pool, listOf(g.taints()), "spec", "template", "spec", "taints")
		case choice == 5:
			return set(pool, pick(g, "8m", "Never"), "spec", "template", "spec", "expireAfter")
		case choice == 6: // too small for some of the pods that run
			return set(pool, listOf([]requirement{linux, require(kwokv1.InstanceCPULabelKey, corev1.NodeSelectorOpIn, "1")}), "spec", "template", "spec", "requirements")
		}
		requirements, _ := g.requirements()
		return set(pool, listOf(requirements), "spec", "template", "spec", "requirements")
	})
}

func (g *generator) editClass() []cases.Step {
	classes := g.live("KWOKNodeClass")
	if len(classes) == 0 {
		return nil
	}
	class := cases.Named(pick(g, classes...))
	switch {
	case g.on("reservations") && g.chance(0.7):
		g.details.Reserve(class, g.reservations(class)[pick(g, 0, 0, 1):]...)
	case g.chance(0.3):
		mended := class.DeepCopy()
		g.details.BreakNodeClass(class, true)
		g.details.BreakNodeClass(mended, false)
		return []cases.Step{{Apply: class}, {Apply: mended, At: pick(g, time.Minute, 3*time.Minute)}}
	default:
		g.details.DriftNodeClass(class)
	}
	return []cases.Step{{Apply: class}}
}

func (g *generator) newWorkload() []cases.Step {
	return lo.Map(g.workload(), func(o cases.Object, _ int) cases.Step { return cases.Step{Apply: o} })
}

func (g *generator) newSurrounding() []cases.Step {
	switch {
	case g.uses("daemon sets"):
		return []cases.Step{{Apply: g.daemonSet()}}
	case g.uses("overlays"):
		return []cases.Step{{Apply: g.overlay()}}
	}
	return []cases.Step{{Apply: g.pool(g.poolName())}}
}

func (g *generator) deleteObject() []cases.Step {
	objects := g.live(append([]string{"PodDisruptionBudget", "NodeOverlay", "CapacityBuffer"}, workloadKinds...)...)
	if g.on("missing storage") {
		objects = append(objects, g.live("StorageClass", "PersistentVolumeClaim")...)
	}
	if pools := g.live("NodePool"); len(pools) > 1 || g.chance(0.2) {
		objects = append(objects, pools...)
	}
	return g.editOne(objects, func(o cases.Object) cases.Step { return cases.Step{Delete: cases.Named(o)} })
}

// running names one of the objects that the cluster makes by itself.
func (g *generator) running(kind string) cases.Object {
	o := &unstructured.Unstructured{}
	o.SetAPIVersion("v1")
	o.SetKind(kind)
	o.SetName(pick(g, cases.Oldest, cases.Newest))
	switch workloads := g.live(workloadKinds...); {
	case kind == "NodeClaim":
		o.SetAPIVersion("karpenter.sh/v1")
	case kind == "Pod" && len(workloads) > 0:
		o.SetNamespace(pick(g, workloads...).GetNamespace())
	case kind == "Pod":
		o.SetNamespace(metav1.NamespaceDefault)
	}
	return o
}

func (g *generator) deleteRunning() []cases.Step {
	return []cases.Step{{Delete: g.running(pick(g, "Node", "NodeClaim", "Pod"))}}
}

func (g *generator) editNode() []cases.Step {
	node := g.running("Node")
	return []cases.Step{pick(g,
		set(node, true, "spec", "unschedulable"),
		set(node, "true", "metadata", "annotations", karpv1.DoNotDisruptAnnotationKey),
		set(g.running("Pod"), pick[any](g, "true", nil), "metadata", "annotations", karpv1.DoNotDisruptAnnotationKey),
		set(node, pick(g, teams...), "metadata", "labels", teamLabel),
		set(node, "true", "metadata", "labels", corev1.LabelNodeExcludeBalancers),
	)}
}

func (g *generator) restart() []cases.Step {
	return []cases.Step{{Downtime: pick(g, 0, 10*time.Second, time.Minute)}}
}
