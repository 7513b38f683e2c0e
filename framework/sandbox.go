package framework

// Sandbox is a spec's own corner of the cluster.
type Sandbox struct{}
