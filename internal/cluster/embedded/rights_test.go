package embedded_test

import (
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

func limitsKarpenter(t *testing.T, c *embeddedtest.Cluster) {
	g, ctx := NewWithT(t), t.Context()
	requests := lo.Must(kwok.FollowRequests(c.CloudLog()))
	config := lo.Must(clientcmd.BuildConfigFromFlags("", filepath.Join(c.TempDir(), "proxy.kubeconfig")))
	karpenter, nobody := kubernetes.NewForConfigOrDie(config), kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(config))

	_, err := nobody.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	g.Expect(err).To(MatchError(apierrors.IsUnauthorized, "unauthorized"))
	g.Expect(karpenter.CoreV1().Nodes().List(ctx, metav1.ListOptions{})).To(HaveField("Items", Not(BeEmpty())))
	_, err = karpenter.CoreV1().Secrets("").List(ctx, metav1.ListOptions{})
	g.Expect(err).To(MatchError(apierrors.IsForbidden, "forbidden"))
	g.Expect(requests.Requests(ctx)).To(ConsistOf(And(HaveField("String()", "list secrets"), HaveField("Forbidden", true))))

	// Karpenter is ready once its caches are full, and only then stands for election.
	g.Eventually(karpenter.CoordinationV1().Leases(metav1.NamespaceSystem).Get, time.Minute).WithArguments(ctx, "karpenter-leader-election", metav1.GetOptions{}).
		Should(HaveField("Spec.HolderIdentity", HaveValue(Not(BeEmpty()))))
}
