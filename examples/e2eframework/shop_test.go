package e2eframework_test

import (
	"context"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/e2e-framework/klient/decoder"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/history"
)

func TestShop(t *testing.T) {
	testenv.Test(t, features.New("the shop").
		Setup(cluster.JudgeInvariants).
		Setup(each(decoder.CreateHandler)).
		Assess("moves when its node is taken back", func(ctx context.Context, t *testing.T, config *envconf.Config) context.Context {
			first := awaitShop(ctx, t, config, "")
			cluster.Inject(ctx, t, fault.Spec{Type: fault.Interrupted, Target: fault.Target{Nodes: []string{first}}})
			awaitShop(ctx, t, config, first)
			return ctx
		}).
		Teardown(each(decoder.DeleteHandler)).
		Feature())
}

// each is a step that creates or deletes the objects in testdata.
func each[Option any](handler func(*resources.Resources, ...Option) decoder.HandlerFunc) features.Func {
	return func(ctx context.Context, t *testing.T, config *envconf.Config) context.Context {
		if err := decoder.DecodeEachFile(ctx, os.DirFS("testdata"), "*.yaml", handler(config.Client().Resources())); err != nil {
			t.Fatal(err)
		}
		return ctx
	}
}

// awaitShop returns the node on which the shop serves, once that is another than the one to leave.
func awaitShop(ctx context.Context, t *testing.T, config *envconf.Config, leave string) (node string) {
	t.Helper()
	api := config.Client().Resources("default")
	if err := wait.For(func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		err := api.List(ctx, &pods, resources.WithLabelSelector("app=shop"))
		for _, pod := range pods.Items {
			if history.Serving(&pod) && pod.Spec.NodeName != leave {
				node = pod.Spec.NodeName
			}
		}
		return node != "", err
	}, wait.WithContext(ctx), wait.WithTimeout(3*time.Minute), wait.WithInterval(time.Second)); err != nil {
		t.Fatalf("waiting for the shop to serve: %v", err)
	}
	return node
}
