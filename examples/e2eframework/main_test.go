// Package e2eframework_test is a team's tests on sigs.k8s.io/e2e-framework, with the embedded cluster in place of Kind.
// Time skips under "sawhorse exec -- go test .", which "make example" runs, and is real under plain "go test".
package e2eframework_test

import (
	"log"
	"os"
	"testing"

	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/envfuncs"

	"github.com/karpenter-sawhorse/sawhorse/e2eframework"
)

var (
	cluster = e2eframework.NewCluster()
	testenv env.Environment
)

func TestMain(m *testing.M) {
	config, err := envconf.NewFromFlags()
	if err != nil {
		log.Fatal(err)
	}
	testenv = env.NewWithConfig(config)
	testenv.Setup(envfuncs.CreateCluster(cluster, "acme"))
	testenv.Finish(envfuncs.DestroyCluster("acme"))
	os.Exit(testenv.Run(m))
}

func TestKarpenter(t *testing.T) {
	testenv.Test(t, cluster.Features(e2eframework.Specs{Focus: "^(drift-01/annotation|static-02)$"})...)
}
