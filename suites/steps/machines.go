package steps

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/workload"
)

// Touched is the first sign that any of the machines is to go.
func Touched(machines ...history.Machine) func() history.Moment {
	return func() history.Moment {
		signs := lo.FilterMap(machines, func(m history.Machine, _ int) (history.Moment, bool) { return m.Touched(), m.Touched().Happened() })
		if len(signs) == 0 {
			return history.Moment{What: fmt.Sprintf("one of %v was tainted, chosen for disruption or deleted", machines)}
		}
		return lo.EarliestBy(signs, func(sign history.Moment) time.Time { return sign.At })
	}
}

// Created is when a pool made its nth NodeClaim. The first is 1.
func Created(pool *framework.Pool, n int) func() history.Moment {
	return func() history.Moment {
		if machines := pool.EverLaunched(); len(machines) >= n {
			return machines[n-1].Created()
		}
		return history.Moment{What: fmt.Sprintf("%s made NodeClaim number %d", pool.Name, n)}
	}
}

// AwaitNodes waits until a pool has exactly that many NodeClaims, all initialized and none being deleted.
func AwaitNodes(ctx context.Context, sim *framework.Sandbox, pool *framework.Pool, count int) []history.Machine {
	GinkgoHelper()
	settled := func(g Gomega) {
		g.Expect(pool.Machines()).To(HaveLen(count))
		for _, machine := range pool.Machines() {
			g.Expect(machine.Initialized()).To(Happen())
			g.Expect(machine.Deleted()).NotTo(Happen())
		}
	}
	sim.Eventually(ctx, settled).Within(sim.Timeouts.Provision + sim.Timeouts.Terminate).Should(Succeed())
	return pool.Machines()
}

// Size is the instance type of a machine.
func Size(machine history.Machine) string {
	return machine.Claim().Labels[corev1.LabelInstanceTypeStable]
}

// On limits pods to the node of a machine.
func On(machine history.Machine) workload.Option {
	return workload.Select(corev1.LabelHostname, machine.Node().Labels[corev1.LabelHostname])
}
