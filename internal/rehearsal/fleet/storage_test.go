package fleet_test

import (
	"testing"

	. "github.com/onsi/gomega"

	ft "github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet/fleettest"
)

func storageClass(name, fields string) string {
	return ft.Object("storage.k8s.io/v1", "StorageClass", name, fields)
}

func volume(name, fields string) string {
	return ft.Object("v1", "PersistentVolume", name, "spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], "+fields+"}")
}

func TestAStorageClassKeepsItsBehaviour(t *testing.T) {
	const disk = `"provisioner":"csi.sawhorse.test"`
	for given, want := range map[string]OmegaMatcher{
		"provisioner: ebs.csi.aws.com, parameters: {kmsKeyId: '${KEY}'}":        And(ContainSubstring(disk), Not(MatchRegexp("WaitFor|parameters"))),
		"provisioner: ebs.csi.aws.com, volumeBindingMode: WaitForFirstConsumer": And(ContainSubstring(disk), ContainSubstring("WaitFor")),
		"provisioner: disk.csi.azure.com, parameters: {skuName: Premium_ZRS}":   And(ContainSubstring(disk), ContainSubstring(`"zonal":"false"`)),
		"provisioner: disk.csi.azure.com, parameters: {skuName: Premium_LRS}":   Not(ContainSubstring("zonal")),
		"provisioner: file.csi.azure.com, parameters: {skuName: Standard_ZRS}":  ContainSubstring(`"provisioner":"shared.`),
		"provisioner: efs.csi.aws.com":                                          ContainSubstring(`"provisioner":"shared.`),
		"provisioner: rancher.io/local-path":                                    ContainSubstring(`"provisioner":"local.`),
		"provisioner: ebs.csi.aws.com, allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/region, values: [eu-west-1]}, " +
			"{key: topology.ebs.csi.aws.com/zone, values: [eu-west-1b]}]}]": ContainSubstring(`[{"key":"topology.kubernetes.io/zone","values":["eu-west-1b"]}]`),
	} {
		g := NewWithT(t)
		objects, _ := adapt(g, pool, storageClass("mine", given))
		g.Expect(objects["StorageClass mine"]).To(want, given)
	}
}

func TestAnExportedVolumeKeepsItsAffinity(t *testing.T) {
	term := func(key, value string) string {
		return "{matchExpressions: [{key: " + key + ", operator: In, values: ['" + value + "']}]}"
	}
	affinity := func(terms string) string { return ", nodeAffinity: {required: {nodeSelectorTerms: [" + terms + "]}}" }
	const azureDisk, azureZone = "csi: {driver: disk.csi.azure.com, volumeHandle: h}", "topology.disk.csi.azure.com/zone"
	for given, want := range map[string]OmegaMatcher{
		azureDisk + affinity(term(azureZone, "westus2-1")+","+term(azureZone, "westus2-3")+","+term(azureZone, "")): And(
			MatchRegexp(`kubernetes.io/zone.*westus2-1.*kubernetes.io/zone.*westus2-3`), Not(ContainSubstring(`[""]`))),
		azureDisk + affinity(term(azureZone, "")):                                 Not(ContainSubstring("nodeAffinity")),
		azureDisk + affinity(term("example.com/rack", "r7")):                      MatchRegexp(`example.com/rack.*r7`),
		"local: {path: /mnt/a}" + affinity(term("kubernetes.io/hostname", "old")): MatchRegexp(`"local".*hostname.*old`),
		"csi: {driver: efs.csi.aws.com, volumeHandle: h}":                         And(ContainSubstring(`"nfs"`), Not(ContainSubstring(`"csi"`))),
	} {
		g := NewWithT(t)
		objects, _ := adapt(g, pool, volume("mine", given))
		g.Expect(objects["PersistentVolume mine"]).To(want, given)
	}
}

func TestAClaimBindsAsItWouldInTheUsersCluster(t *testing.T) {
	for given, class := range map[string]string{
		"accessModes: [ReadWriteOnce]":                                           "sawhorse",
		"accessModes: [ReadWriteOnce], storageClassName: gp2":                    "gp2",
		"accessModes: [ReadWriteOnce], storageClassName: gp2, volumeName: there": "gp2",
		"accessModes: [ReadWriteOnce], storageClassName: gp2, volumeName: gone":  "sawhorse",
		"accessModes: [ReadWriteOnce], storageClassName: absent":                 "absent",
		"accessModes: [ReadWriteMany], storageClassName: absent":                 "sawhorse-shared",
		"accessModes: [ReadWriteMany], storageClassName: gp2":                    "sawhorse-refused",
		"accessModes: [ReadWriteMany], storageClassName: gp2, volumeMode: Block": "gp2",
	} {
		g := NewWithT(t)
		objects, _ := adapt(g, pool, storageClass("gp2", "provisioner: kubernetes.io/aws-ebs"), volume("there", "storageClassName: gp2"),
			ft.Object("v1", "PersistentVolumeClaim", "mine", "spec: {resources: {requests: {storage: 1Gi}}, "+given+"}"))
		g.Expect(objects["PersistentVolumeClaim default/mine"]).To(And(ContainSubstring(`"storageClassName":%q`, class), Not(ContainSubstring("gone"))), given)
		g.Expect(objects).To(HaveKey("StorageClass "+class), given)
	}
}

func TestNoClassIsMadeForAClaimThatAVolumeInTheFilesServes(t *testing.T) {
	g := NewWithT(t)
	objects, _ := adapt(g, pool, volume("disk", "storageClassName: manual"),
		ft.Object("v1", "PersistentVolumeClaim", "mine", "spec: {resources: {requests: {storage: 1Gi}}, storageClassName: manual}"),
		ft.Deployment("web", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: absent}}]"))
	g.Expect(objects).NotTo(HaveKey("StorageClass manual"))
	g.Expect(objects["PersistentVolumeClaim default/absent"]).To(ContainSubstring("sawhorse-shared"), "its two pods must both run")
}
