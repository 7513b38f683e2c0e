package framework

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/internal/rules/requirement"
)

// podSpecPaths are where the kinds of workload keep their pods.
var podSpecPaths = [][]string{{"spec"}, {"spec", "template", "spec"}, {"template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}}

// checkConfined refuses an object whose pods could run on other people's nodes, or make their pools launch.
func (s *Sandbox) checkConfined(object client.Object) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	for _, path := range podSpecPaths {
		_, isPod, _ := unstructured.NestedFieldNoCopy(fields, slices.Concat(path, []string{"containers"})...)
		sandbox, _, _ := unstructured.NestedString(fields, slices.Concat(path, []string{"nodeSelector", SandboxLabel})...)
		if isPod && sandbox != s.Name {
			return fmt.Errorf("the pods of %s are not confined to the sandbox's nodes; make them with PodTemplate", s.reference(object))
		}
	}
	return nil
}

// ownOnly keeps out of the history what others have written, which may be secret.
type ownOnly struct{ *Sandbox }

func (o ownOnly) Add(at time.Time, object client.Object, gone bool) error {
	switch object := object.(type) {
	case *corev1.Node:
		if !o.owns(object) {
			object.Annotations, object.Status.Images = nil, nil
		}
	case *corev1.Event:
		about := object.InvolvedObject
		ofOurNode := about.Kind == "Node" && len(o.ownNodes().Named(about.Name)) > 0
		if object.Namespace != o.Name && !strings.HasPrefix(about.Name, o.Name) && !ofOurNode {
			return nil
		}
	}
	return o.History.Add(at, object, gone)
}

// unmanaged drops the labels or annotations by which a deployment tool would take a copy for its own.
func unmanaged(metadata map[string]string) map[string]string {
	marks := []string{"kubectl.kubernetes.io/", "applyset.kubernetes.io/", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
		"argocd.argoproj.io/", "helm.sh/", "toolkit.fluxcd.io/"}
	return lo.OmitBy(metadata, func(key, _ string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(key, mark) })
	})
}

// skipUnlessAllowed skips the spec if the provider's NodePool rules out every one of the alternatives.
func (s *Sandbox) skipUnlessAllowed(alternatives ...requirement.Set) {
	theirs := requirement.Of(s.Provider.NodePool)
	conflicts := lo.Map(alternatives, func(wanted requirement.Set, _ int) string { return theirs.Conflict(wanted) })
	if !slices.Contains(conflicts, "") {
		s.skip(conflicts[0])
	}
}

// placements are the sets of requirements of which a pod's node must meet one.
func placements(pod corev1.PodSpec) []requirement.Set {
	required := lo.FromPtr(lo.FromPtr(lo.FromPtr(pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	terms := lo.CoalesceSliceOrEmpty(required.NodeSelectorTerms, []corev1.NodeSelectorTerm{{}})
	return lo.Map(terms, func(term corev1.NodeSelectorTerm, _ int) requirement.Set {
		return append(requirement.OfLabels(pod.NodeSelector), term.MatchExpressions...)
	})
}
