// Package e2e_test is a provider team's own module: it runs some of Sawhorse's specs, and some of its own.
// "make example" runs it on the fake cloud. On a real one, the manifests and the context would differ.
package e2e_test

import (
	"flag"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

var clusterContext = flag.String("context", "sawhorse", "the context of the cluster to test; the default is that of sawhorse exec")

func TestKarpenter(t *testing.T) {
	pool, err := provider.ReadNodePool("testdata/acme.yaml")
	if err != nil {
		t.Fatal(err)
	}
	acme := provider.Provider{
		Name:      "acme",
		NodeClass: provider.Manifest("testdata/acme.yaml"),
		NodePool:  pool,
		Repairs: []provider.RepairPolicy{
			{Condition: "KWOKUnhealthy", Status: corev1.ConditionTrue, Toleration: 30 * time.Second},
			{Condition: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, Toleration: 10 * time.Minute},
		},
	}
	suites.Run(t, acme, suites.Options{
		Context: *clusterContext,
		Extra:   []framework.Spec{keepsNetworkLabel, doNotRepairNode, keepsNodeLimit},
		Focus:   "^(acme-0[123]|drift-01/annotation|expiration-01|termination-01)$",
	})
}
