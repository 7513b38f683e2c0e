// Package kindconfig embeds the configuration of Sawhorse's Kind clusters, so that the command runs from anywhere.
package kindconfig

import _ "embed"

// Cluster is cluster.yaml.
//
//go:embed cluster.yaml
var Cluster string
