package play

import (
	"errors"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/rules"
)

// errChurning ends a case early. Each node costs real time, and the judges have seen enough.
var errChurning = errors.New("nodes keep being launched")

// churning reports whether Karpenter has launched several times the nodes that it ever had at once, or could have had a use for.
func churning(h *history.History) bool {
	claims := h.NodeClaims()
	pods := h.Pods().Most(func(pod *corev1.Pod) bool { return !rules.OwnedBy(pod, "DaemonSet") })
	replicas := lo.SumBy(h.NodePools().Ever(), func(pool *karpv1.NodePool) int { return int(lo.FromPtr(pool.Spec.Replicas)) })
	return len(claims.Ever()) > 12+3*min(claims.Most(history.Exists), pods+replicas)
}
