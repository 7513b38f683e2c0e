package e2eframework_test

import (
	"context"
	"testing"

	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/karpenter-sawhorse/sawhorse/e2eframework"
	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

// The examples are parts of a TestMain or a test, which has these.
var (
	t       *testing.T
	testenv env.Environment
	cluster = e2eframework.NewCluster()
)

func ExampleNewCluster() {
	cluster := e2eframework.NewCluster()
	testenv.Setup(envfuncs.CreateClusterWithOpts(cluster, "acme", e2eframework.WithFeatureGates("StaticCapacity=true")))
	testenv.Finish(envfuncs.DestroyCluster("acme"))
}

func ExampleCluster_Features() {
	testenv.Test(t, cluster.Features(e2eframework.Specs{Labels: "smoke"})...)
}

func ExampleExisting_Features() {
	acme := e2eframework.Existing{Provider: "testdata/provider.yaml", Context: "acme-e2e"}
	testenv.Test(t, acme.Features(e2eframework.Specs{Suites: []string{"drift"}})...)
}

func ExampleCluster_Inject() {
	testenv.Test(t, features.New("the shop").
		Setup(cluster.JudgeInvariants).
		Assess("waits while there is no capacity", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			lift := cluster.Inject(ctx, t, fault.Spec{Type: fault.InsufficientCapacity})
			// Deploy the shop here, and see that it waits.
			lift()
			return ctx
		}).Feature())
}
