// Package fleettest writes the manifests of tests briefly, and reads them as a rehearsal would.
package fleettest

import (
	"fmt"
	"strings"

	"github.com/karpenter-sawhorse/sawhorse/internal/manifest"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/fleet"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// References to the NodeClasses of some providers.
const (
	EC2      = "{group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}"
	AutoMode = "{group: eks.amazonaws.com, kind: NodeClass, name: default}"
	AKS      = "{group: karpenter.azure.com, kind: AKSNodeClass, name: default}"
	GCE      = "{group: karpenter.k8s.gcp, kind: GCENodeClass, name: default}"
	KWOK     = "{group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}"
)

// Object is a manifest whose fields, after the metadata, are given in YAML's flow style.
func Object(apiVersion, kind, name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, name, fields)
}

// Pool is a NodePool whose requirements are written as "key operator value,value [minValues]", with _ for no values.
func Pool(name, class string, requirements ...string) string {
	var written []string
	for _, requirement := range requirements {
		words := append(strings.Fields(requirement), "_", "null")
		values := strings.Replace(`["`+strings.ReplaceAll(words[2], ",", `","`)+`"]`, `["_"]`, "null", 1)
		written = append(written, fmt.Sprintf("{key: %s, operator: %s, values: %s, minValues: %s}", words[0], words[1], values, strings.Replace(words[3], "_", "null", 1)))
	}
	return Object("karpenter.sh/v1", "NodePool", name, fmt.Sprintf("spec: {template: {spec: {nodeClassRef: %s, requirements: [%s]}}}", class, strings.Join(written, ", ")))
}

// Deployment has two pods with these limits, and further fields in their spec.
func Deployment(name, limits, fields string) string {
	return Object("apps/v1", "Deployment", name, fmt.Sprintf(
		"spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, "+
			"spec: {containers: [{name: app, image: app, resources: {limits: {%s}}}], %s}}}", name, limits, fields))
}

// Adapt takes the text of each batch.
func Adapt(notes *report.Notes, batches ...string) (*fleet.Fleet, error) {
	var documents [][]manifest.Document
	for _, text := range batches {
		batch, err := fleet.Read([]string{fleet.Stdin}, strings.NewReader(text), notes)
		if err != nil {
			return nil, err
		}
		documents = append(documents, batch)
	}
	return fleet.Adapt(documents, notes)
}
