package embedded_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded/embeddedtest"
)

func apply(t *testing.T, c *embeddedtest.Cluster, manifests string) {
	g := NewWithT(t)
	for manifest := range strings.SplitSeq(manifests, "---\n") {
		object := &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte(manifest), object)).To(Succeed())
		g.Expect(c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"))).To(Succeed())
	}
}

func enforcesPolicies(t *testing.T, c *embeddedtest.Cluster) {
	apply(t, c, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-secrets}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-secrets}
spec: {policyName: no-secrets, validationActions: [Deny]}
`)
	c.Await(t, 10*time.Second, func() error {
		if err := c.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: named("refused")}, client.DryRunAll); !apierrors.IsInvalid(err) {
			return fmt.Errorf("the Secret was not refused: %w", err)
		}
		return nil
	})
}

func tracksAppliedFields(t *testing.T, c *embeddedtest.Cluster) {
	g, ctx := NewWithT(t), t.Context()
	created := &corev1.ConfigMap{ObjectMeta: named("created"), Data: map[string]string{"a": "1"}}
	g.Expect(c.Client.Create(ctx, created)).To(Succeed())
	created.Data["a"] = "2"
	g.Expect(c.Client.Update(ctx, created)).To(Succeed())
	g.Expect(created.ManagedFields).To(BeEmpty())

	applyAs := func(owner, value string) error {
		return c.Client.Apply(ctx, applycorev1.ConfigMap("applied", "default").WithData(map[string]string{"a": value}), client.FieldOwner(owner))
	}
	g.Expect(applyAs("first", "1")).To(Succeed())
	g.Expect(applyAs("first", "2")).To(Succeed())
	g.Expect(applyAs("second", "3")).To(MatchError(ContainSubstring(`conflict with "first"`)))
}

// The pod's ephemeral volume needs a claim, the claim a volume, and the volume an attachment, each from another controller.
func handlesVolumes(t *testing.T, c *embeddedtest.Cluster) {
	g, ctx := NewWithT(t), t.Context()
	apply(t, c, `
apiVersion: v1
kind: Namespace
metadata: {name: volumes}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: volumes}
---
apiVersion: v1
kind: Node
metadata: {name: host, annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: manual, csi: {driver: example.com, volumeHandle: disk}}
---
apiVersion: v1
kind: Pod
metadata: {name: db, namespace: volumes}
spec:
  nodeName: host
  terminationGracePeriodSeconds: 0
  containers: [{name: db, image: pause, volumeMounts: [{name: data, mountPath: /data}]}]
  volumes:
    - name: data
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], storageClassName: manual, resources: {requests: {storage: 1Gi}}}
`)
	attachments := &storagev1.VolumeAttachmentList{}
	awaitAttachments := func(want int) {
		c.Await(t, 5*time.Minute, func() error {
			g.Expect(c.Client.List(ctx, attachments)).To(Succeed())
			if len(attachments.Items) != want {
				return fmt.Errorf("%d attachments, not %d", len(attachments.Items), want)
			}
			return nil
		})
	}
	awaitAttachments(1)
	attachments.Items[0].Status.Attached = true
	g.Expect(c.Client.Status().Update(ctx, &attachments.Items[0])).To(Succeed())

	namespace := &corev1.Namespace{ObjectMeta: named("volumes")}
	g.Expect(c.Client.Delete(ctx, namespace)).To(Succeed())
	awaitAttachments(0)
	c.Await(t, time.Minute, func() error {
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the namespace is not gone: %v %w", namespace.Status, err)
		}
		return nil
	})
}
