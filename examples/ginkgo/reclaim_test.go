package ginkgo_test

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

// reclaim has Acme's cloud take back the instances of some Nodes. A real one would be asked through its own API, with
// each Node's provider ID. The API of the fake one is a Fault object.
func reclaim(ctx context.Context, _ fault.Spec, nodes []*corev1.Node) (lift func(context.Context) error, err error) {
	cluster, err := config.GetConfigWithContext(acme.Options.Context)
	if err != nil {
		return nil, err
	}
	cloud, err := client.New(cluster, client.Options{})
	if err != nil {
		return nil, err
	}
	notice := &fault.Fault{ObjectMeta: metav1.ObjectMeta{GenerateName: "acme-notice-"}, Spec: fault.Spec{Type: fault.Interrupted}}
	for _, node := range nodes {
		notice.Spec.Target.Nodes = append(notice.Spec.Target.Nodes, node.Name)
	}
	if err := cloud.Create(ctx, notice); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return cloud.Delete(ctx, notice) }, nil
}
