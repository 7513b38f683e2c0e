package integration

import (
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	. "github.com/karpenter-sawhorse/sawhorse/framework/match"
	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
)

const team = "sawhorse.test/team"

func admissionSpecs() []framework.Spec {
	const (
		ownDomain = `label domain "karpenter.sh" is restricted`
		poolLabel = `label "karpenter.sh/nodepool" is restricted`
		hostname  = `label "kubernetes.io/hostname" is restricted`
	)
	label := func(key string) nodepool.Option { return nodepool.Label(key, "blue") }
	specs := []framework.Spec{
		rejects("integration-06", "nodepool-label", "the template label karpenter.sh/nodepool", label(karpv1.NodePoolLabelKey), poolLabel, label(team)),
		rejects("integration-06", "custom-label", "a made-up template label under karpenter.sh", label("karpenter.sh/team"), ownDomain,
			nodepool.Label(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)),
		rejects("integration-06", "nodepool-requirement", "a requirement on karpenter.sh/nodepool",
			nodepool.Allow(karpv1.NodePoolLabelKey, "blue"), poolLabel, nodepool.Allow(team, "blue")),

		accepts("integration-07", "domain", "a template label under node-restriction.kubernetes.io", label("node-restriction.kubernetes.io/team")),
		accepts("integration-07", "subdomain", "a template label in a subdomain of node-restriction.kubernetes.io", label("a.node-restriction.kubernetes.io/team")),

		since("v1.9.0", accepts("integration-08", "custom-label", "a made-up template label under kubernetes.io", label("kubernetes.io/team"))),
		rejects("integration-08", "hostname", "the template label kubernetes.io/hostname", label(corev1.LabelHostname), hostname, label(team)),

		rejects("integration-09", "in-without-values", "the operator In without values", requirement("In", nil), "must have a value defined", requirement("In", nil, "a")),
		rejects("integration-09", "unknown-operator", "an unknown operator", requirement("Near", nil, "a"), `Unsupported value: "Near"`, requirement("NotIn", nil, "a")),

		rejects("integration-10", "negative", "a negative minValues", minValues(-1, 2), "greater than or equal to 1", minValues(1, 2)),
		rejects("integration-10", "zero", "a minValues of 0", minValues(0, 2), "greater than or equal to 1", minValues(1, 2)),
		rejects("integration-10", "over-50", "a minValues over 50", minValues(51, 51), "less than or equal to 50", minValues(50, 51)),
		rejects("integration-10", "over-values", "a minValues above the number of values", minValues(3, 2), "at least that many values", minValues(2, 2)),

		rejects("integration-11", "negative", "a negative consolidateAfter", nodepool.RemoveEmpty(-time.Second), "spec.disruption.consolidateAfter", nodepool.RemoveEmpty(0)),
		accepts("integration-11", "underutilized", "a consolidateAfter beside WhenEmptyOrUnderutilized", nodepool.Consolidate(time.Minute)),
	}
	for _, comparison := range []struct{ operator, since string }{{"Gt", ""}, {"Lt", ""}, {"Gte", "v1.9.0"}, {"Lte", "v1.9.0"}} {
		operator := comparison.operator
		specs = append(specs, since(comparison.since, rejects("integration-09", strings.ToLower(operator), "the operator "+operator+" with two values",
			requirement(operator, nil, "1", "2"), "a single positive integer value", requirement(operator, nil, "1"))))
	}
	return specs
}

// rejects expects the API server to refuse a pool with that complaint, and Karpenter to take the nearest valid one.
func rejects(id, variant, what string, invalid nodepool.Option, complaint string, nearest nodepool.Option) framework.Spec {
	return framework.Spec{
		ID: id, Variant: variant,
		Name:  "rejects a NodePool with " + what,
		Takes: 10 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			err := sim.TryCreate(ctx, sim.DraftNodePool(ctx, invalid))
			Expect(err).To(MatchError(ContainSubstring(complaint)))
			Expect(err).To(Satisfy(apierrors.IsInvalid))

			By("correcting it")
			sim.NodePool(ctx, nearest)
		},
	}
}

func accepts(id, variant, what string, valid nodepool.Option) framework.Spec {
	return framework.Spec{
		ID: id, Variant: variant,
		Name:  "accepts a NodePool with " + what,
		Takes: 10 * time.Second,
		Body: func(ctx SpecContext, sim *framework.Sandbox) {
			Expect(sim.NodePool(ctx, valid).Get()).To(HaveCondition(karpv1.ConditionTypeValidationSucceeded, metav1.ConditionTrue))
		},
	}
}

func since(release string, spec framework.Spec) framework.Spec {
	spec.Since = release
	return spec
}

func requirement(operator string, least *int, values ...string) nodepool.Option {
	return nodepool.Require(karpv1.NodeSelectorRequirementWithMinValues{
		Key: team, Operator: corev1.NodeSelectorOperator(operator), Values: values, MinValues: least,
	})
}

func minValues(least, listed int) nodepool.Option {
	return requirement("In", &least, lo.Times(listed, strconv.Itoa)...)
}
