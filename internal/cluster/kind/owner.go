package kind

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"github.com/karpenter-sawhorse/sawhorse/internal/build/toolchain"
)

const (
	clusterLabel = "io.x-k8s.kind.cluster"
	// markPrefix begins the path of an empty file that is mounted in every node that Sawhorse makes. Kind cannot
	// label a container, but a mount too is there from the container's first moment, and can be read when it is stopped.
	markPrefix = "/kind/made-by-sawhorse-"
)

var clusterNames = regexp.MustCompile(`^sawhorse-[0-9]+$`)

// owner hands out cluster names to the runs that share a directory, and so can see each other's locks.
type owner struct {
	dir  string
	mark string
}

func newOwner() (owner, error) {
	cache, cacheErr := toolchain.CacheDir()
	host, hostErr := os.Hostname()
	if err := errors.Join(cacheErr, hostErr); err != nil {
		return owner{}, err
	}
	dir := filepath.Join(cache, "kind")
	id := sha256.Sum256([]byte(host + "\x00" + dir))
	return owner{dir: dir, mark: fmt.Sprintf("%s%x", markPrefix, id[:6])}, os.MkdirAll(dir, 0o700)
}

// origin says who made the cluster of some name.
type origin int

const (
	absent origin = iota
	ours
	// otherSawhorse is another user, machine or cache directory. Whether it is still at work cannot be known.
	otherSawhorse
	foreign
)

// container is the part of `docker inspect` that proves ownership.
type container struct {
	ID     string
	Mounts []struct{ Destination string }
}

func (o owner) originOf(nodes []container) origin {
	found := absent
	for _, node := range nodes {
		maker := foreign
		for _, mount := range node.Mounts {
			if mount.Destination == o.mark {
				maker = ours
			} else if strings.HasPrefix(mount.Destination, markPrefix) {
				maker = otherSawhorse
			}
		}
		found = max(found, maker)
	}
	return found
}

// nodesOf returns the containers of a Kind cluster, running or not.
func nodesOf(ctx context.Context, cluster string) ([]container, error) {
	ids, err := docker(ctx, "ps", "--all", "--quiet", "--filter", "label="+clusterLabel+"="+cluster)
	if err != nil || ids == "" {
		return nil, err
	}
	described, err := docker(ctx, append([]string{"container", "inspect"}, strings.Fields(ids)...)...)
	if err != nil {
		return nil, err
	}
	var nodes []container
	err = json.Unmarshal([]byte(described), &nodes)
	return nodes, err
}

// claim is the sole right to use, make or delete the cluster of one name. It ends with the process at the latest.
type claim struct {
	owner
	name string
	lock *flock.Flock
}

// tryClaim returns nil if a run holds the name.
func (o owner) tryClaim(name string) (*claim, error) {
	lock := flock.New(filepath.Join(o.dir, name+".lock"))
	if free, err := lock.TryLock(); !free {
		return nil, err
	}
	return &claim{owner: o, name: name, lock: lock}, nil
}

// claimNext claims the first name that no other Sawhorse is using. It fails if someone else has a cluster of that name.
func (o owner) claimNext(ctx context.Context, progress io.Writer) (*claim, error) {
	for n := 1; ; n++ {
		c, err := o.tryClaim(fmt.Sprintf("sawhorse-%d", n))
		if err != nil {
			return nil, err
		}
		if c == nil {
			continue
		}
		maker, err := c.origin(ctx)
		if err == nil && maker <= ours {
			return c, nil
		}
		if c.release(); err != nil {
			return nil, err
		}
		if maker == foreign {
			return nil, fmt.Errorf("a Kind cluster named %[1]s exists, and Sawhorse did not make it, so it is left alone\n"+
				"If you no longer need it, run `kind delete cluster --name %[1]s`; or use another Docker engine", c.name)
		}
		fmt.Fprintf(progress, "Leaving Kind cluster %s alone: Sawhorse made it under another host name or cache directory\n", c.name)
	}
}

// removeIdle deletes our clusters that no run holds, but for kept ones if they are to be spared.
func (o owner) removeIdle(ctx context.Context, spareKept bool, progress io.Writer) error {
	names, err := docker(ctx, "ps", "--all", "--filter", "label="+clusterLabel, "--format", `{{.Label "`+clusterLabel+`"}}`)
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(names) {
		if !clusterNames.MatchString(name) {
			continue
		}
		c, err := o.tryClaim(name)
		if c != nil {
			err = c.removeIdle(ctx, spareKept, progress)
			c.release()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *claim) removeIdle(ctx context.Context, spareKept bool, progress io.Writer) error {
	_, notKept := os.Stat(c.keptFile())
	if maker, err := c.origin(ctx); maker != ours || spareKept && notKept == nil {
		return err
	}
	fmt.Fprintf(progress, "Deleting Kind cluster %s, which an earlier run left\n", c.name)
	return c.remove(ctx)
}

func (c *claim) origin(ctx context.Context) (origin, error) {
	nodes, err := nodesOf(ctx, c.name)
	return c.originOf(nodes), err
}

// remove deletes the cluster's files, and those of its containers that bear our mark.
func (c *claim) remove(ctx context.Context) error {
	nodes, err := nodesOf(ctx, c.name)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if c.originOf([]container{node}) != ours {
			continue
		}
		if _, err := docker(ctx, "rm", "--force", "--volumes", node.ID); err != nil {
			return fmt.Errorf("deleting Kind cluster %s: %w", c.name, err)
		}
	}
	return os.RemoveAll(c.stateDir())
}

func (c *claim) release() { _ = c.lock.Unlock() }

func (c *claim) stateDir() string   { return filepath.Join(c.dir, c.name) }
func (c *claim) kubeconfig() string { return filepath.Join(c.stateDir(), "kubeconfig") }

// keptFile tells a cluster that was left on purpose from one that a killed run left.
func (c *claim) keptFile() string { return filepath.Join(c.stateDir(), "kept") }

// nodeName is the name of the only real node, both as a container and as a Node.
func (c *claim) nodeName() string { return c.name + "-control-plane" }

// clearState also removes the lock that Kind leaves on a kubeconfig if it is killed while writing it.
func (c *claim) clearState() error {
	if err := os.RemoveAll(c.stateDir()); err != nil {
		return err
	}
	return os.MkdirAll(c.stateDir(), 0o700)
}
