package framework

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/framework/internal/describe"
)

// evidence is the state of the sandbox, and what Karpenter last said about it.
func (s *Sandbox) evidence(ctx context.Context) string {
	h := s.ownHistory()
	// Pods that do not serve are the likelier cause, and the list may be cut.
	serving, others := lo.FilterReject(h.Pods().Current(), func(pod *corev1.Pod, _ int) bool { return history.Serving(pod) })
	state := slices.Concat(
		describe.List(h.Faults().Current(), describe.Fault),
		describe.List(h.NodePools().Current(), describe.NodePool),
		describe.List(h.NodeClaims().Current(), describe.NodeClaim),
		describe.List(h.Nodes().Current(), func(node *corev1.Node) string {
			return fmt.Sprintf("%s [%s]", describe.Node(node), s.classify(ctx, node))
		}),
		describe.List(slices.Concat(others, serving), describe.Pod),
	)
	return fmt.Sprintf("Last state, at %s:\n  %s\nKarpenter's latest events:\n%s",
		time.Now().UTC().Format(time.TimeOnly), strings.Join(state, "\n  "), h.Events().FromKarpenter().Telling())
}

// briefly keeps Gomega from printing pages for one object.
func briefly(value any) (string, bool) {
	if lo.IsNil(value) {
		return "", false
	}
	switch object := value.(type) {
	case *corev1.Pod:
		return describe.Pod(object), true
	case *corev1.Node:
		return describe.Node(object), true
	case *karpv1.NodeClaim:
		return describe.NodeClaim(object), true
	case *karpv1.NodePool:
		return describe.NodePool(object), true
	default:
		return "", false
	}
}
