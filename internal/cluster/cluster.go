// Package cluster says what every kind of cluster offers. Package launch starts one.
package cluster

import (
	"context"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// Cluster is a running control plane with Karpenter and the fake cloud. Whoever started it owns its processes.
type Cluster interface {
	// Controller takes complete settings: the caller has filled in the repair policies and the user's feature gates.
	provider.Controller

	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig() string
	// ControllerLog and CloudLog are local files that grow as those processes write, across restarts.
	ControllerLog() string
	CloudLog() string
	// Broken yields an error, which names the component and ends with its log, when one dies or restarts unasked.
	Broken() <-chan error
	// SaveLogs adds to the cluster's artifacts whatever is too dear to collect when nothing failed.
	SaveLogs(ctx context.Context) error
	// Close removes the cluster and all its processes.
	Close(ctx context.Context) error
}

// Request is what differs between the clusters of one command.
type Request struct {
	// Dir is where the cluster's logs go.
	Dir string
	// Settings are what the controller is first started with.
	Settings provider.Settings
	// Run labels all that a run of specs makes.
	Run string
	// Number counts from 1 to Of, the number of clusters that run side by side.
	Number, Of int
}
