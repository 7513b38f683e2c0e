package tenant

import (
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Names are the words by which tenants' pools and Nodes show in a message about a pod that cannot be scheduled.
// The zero value has none. It is safe for concurrent use.
type Names struct{ words sync.Map }

// Add takes in the name and the taints of a pool or Node. The taints that Kubernetes and Karpenter set say nothing of a tenant.
func (n *Names) Add(name string, taints []corev1.Taint) {
	n.words.Store(name, true)
	for _, taint := range taints {
		if !strings.Contains(taint.Key, "kubernetes.io/") && !strings.HasPrefix(taint.Key, "karpenter.sh/") {
			n.words.Store(taint.Key, true)
			n.words.Store(taint.Value, true)
		}
	}
}

var word = regexp.MustCompile(`\w(?:[\w./-]*\w)?`)

// Redact replaces each of the words in a message.
func (n *Names) Redact(message string) string {
	return word.ReplaceAllStringFunc(message, func(found string) string {
		if _, theirs := n.words.Load(found); theirs {
			return "REDACTED"
		}
		return found
	})
}
