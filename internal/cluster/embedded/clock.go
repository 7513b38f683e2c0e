package embedded

import (
	"cmp"
	"os"
	"time"

	"github.com/karpenter-sawhorse/sawhorse/internal/clock"
)

// The clock takes long steps while no object changes. It learns of changes from an audit log of writes, which, unlike
// a watch, is complete by the time the API server is idle.
const (
	auditPolicyFile = "audit-policy.yaml"
	writesFile      = "writes.log"

	auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
      - {group: "", resources: [events]}
      - {group: events.k8s.io, resources: [events]}
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
`
)

func (c *Cluster) startClock() (err error) {
	if err := os.WriteFile(c.private.Path(auditPolicyFile), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	c.clock, err = clock.Start(clock.Options{
		Start: c.opts.Start, Cores: c.opts.Cores,
		Progress: c.auditLogSize, IdleStep: cmp.Or(c.opts.IdleStep, time.Second), IdleAfter: 2 * time.Second,
	})
	return err
}

func (c *Cluster) auditLogSize() int64 {
	if info, err := os.Stat(c.private.Path(writesFile)); err == nil {
		return info.Size()
	}
	return 0
}

// auditFlags make the API server keep that log, and only the last megabytes of it.
func (c *Cluster) auditFlags() []string {
	if c.clock == nil {
		return nil
	}
	return []string{
		"--audit-policy-file=" + auditPolicyFile,
		"--audit-log-path=" + writesFile,
		"--audit-log-maxsize=4",
		"--audit-log-maxbackup=1",
	}
}
