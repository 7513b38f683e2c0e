package framework

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/clouds"
)

// This file bounds what a sandbox can cost on a shared cluster, by means that need nothing of ours to be running.

const (
	// largestCPUs is the size of provider.Sizes.Large. No spec needs a larger node.
	largestCPUs = 16
	// cpuLimitAnnotation tells the CPU limit that the sandbox gave a pool from one that the spec set.
	cpuLimitAnnotation = "sawhorse.test/cpu-limit"
)

// lifetime is well beyond the time that the spec takes on this provider.
func (s *Sandbox) lifetime() time.Duration {
	waits := s.Timeouts.Provision + s.Timeouts.Terminate + s.Provider.Toleration(s.spec.Needs...)
	return 2*cmp.Or(s.spec.Takes, 30*time.Minute) + 3*waits
}

// startDeadline makes the Job that owns all in the sandbox's namespace. It runs no pod. Kubernetes fails it when its time
// is up and then deletes it, so that no workload is left to ask for nodes, and no PDB to hold up a drain.
func (s *Sandbox) startDeadline(ctx context.Context) {
	pod := s.PodTemplate("deadline", nil).Pod
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "deadline"}, Spec: batchv1.JobSpec{
		Template: pod, Parallelism: new(int32(0)), ActiveDeadlineSeconds: new(int64(s.lifetime().Seconds())), TTLSecondsAfterFinished: new(int32(0)),
	}}
	s.shared.deadline = time.Now().Add(s.lifetime())
	s.Create(ctx, job)
	s.shared.owner = &metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID}
}

// boundExpiry has nodes expire a little after the workloads have gone, so that none is replaced.
func (s *Sandbox) boundExpiry(expireAfter *karpv1.NillableDuration) {
	longest := s.lifetime() + time.Minute
	if expireAfter.Duration == nil {
		*expireAfter = karpv1.NillableDuration{Duration: &longest}
	} else if *expireAfter.Duration > longest {
		s.disrupts("has nodes that would outlive its deadline after a crash")
	}
}

// boundGrowth limits a dynamic pool. Karpenter overshoots a limit on nodes when pods arrive together, but not one on CPUs.
func (s *Sandbox) boundGrowth(pool *karpv1.NodePool) {
	// The spare node lets the spec see it if Karpenter launches too many.
	nodes := s.spec.MaxNodes + 1
	if s.env.MaxNodes > 0 {
		nodes = min(nodes, s.env.MaxNodes)
	}
	if !lo.HasKey(pool.Spec.Limits, "nodes") {
		nodepool.Limit("nodes", strconv.Itoa(nodes))(pool)
	}

	// The limit never falls, since nodes of a size that the pool allowed earlier may still be there.
	before, _ := strconv.Atoi(pool.Annotations[cpuLimitAnnotation])
	cpus := max(before, nodes*largestAllowed(pool.Spec.Template.Spec.Requirements, s.Provider.Sizes))
	metav1.SetMetaDataAnnotation(&pool.ObjectMeta, cpuLimitAnnotation, strconv.Itoa(cpus))
	limit, set := pool.Spec.Limits[corev1.ResourceCPU]
	if specsOwn := set && (before == 0 || limit.CmpInt64(int64(before)) != 0); !specsOwn || limit.CmpInt64(int64(cpus)) > 0 {
		pool.Spec.Limits[corev1.ResourceCPU] = *resource.NewQuantity(int64(cpus), resource.DecimalSI)
	}
}

// largestAllowed is the most CPUs that a node with these requirements should have.
func largestAllowed(requirements []karpv1.NodeSelectorRequirementWithMinValues, sizes provider.Sizes) int {
	named, largest := map[string]int{sizes.Small: 2, sizes.Medium: 4}, largestCPUs
	for _, r := range requirements {
		if namesSizes(r) {
			largest = min(largest, lo.Max(lo.Map(r.Values, func(size string, _ int) int { return lo.ValueOr(named, size, largestCPUs) })))
		}
	}
	return largest
}

func namesSizes(r karpv1.NodeSelectorRequirementWithMinValues) bool {
	return r.Key == corev1.LabelInstanceTypeStable && r.Operator == corev1.NodeSelectorOpIn
}

// boundSize rules out large instance types where the spec names none. On a cloud whose label for the number of CPUs is
// not known, the pool's CPU limit alone does that.
func boundSize(requirements []karpv1.NodeSelectorRequirementWithMinValues, class *karpv1.NodeClassReference) []karpv1.NodeSelectorRequirementWithMinValues {
	key := clouds.Of(schema.GroupKind{Group: lo.FromPtr(class).Group}).CPULabel()
	if key == "" || slices.ContainsFunc(requirements, namesSizes) {
		return requirements
	}
	return including(requirements, karpv1.NodeSelectorRequirementWithMinValues{
		Key: key, Operator: corev1.NodeSelectorOpLt, Values: []string{strconv.Itoa(largestCPUs + 1)},
	})
}
