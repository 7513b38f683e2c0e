// Package embeddedtest gives a test an embedded cluster.
//
// A test is not on the skipping clock. The cluster's time passes at the real rate while the test talks to it, and
// skips only inside Skip and Await. Compare timestamps with Now, never with time.Now.
package embeddedtest

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
)

// Cluster is a cluster that lasts until its test ends.
type Cluster struct {
	*embedded.Cluster
	// Client is an administrator's, uncached. It knows the types in client-go's scheme, to which Karpenter adds its own.
	Client client.Client
}

var binaries = sync.OnceValues(func() (build.Binaries, error) {
	return build.Local(context.Background(), build.Options{Progress: os.Stderr, NoWorker: true})
})

// Options are those of a plain cluster that logs to the test's artifact directory, which go test -artifacts keeps.
func Options(t testing.TB) embedded.Options {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that start a cluster")
	}
	built, err := binaries()
	if err != nil {
		t.Fatal(err)
	}
	return embedded.Options{Binaries: built, Dir: t.ArtifactDir(), Lean: true}
}

// Start starts a cluster, after the given changes to its options. The test fails if a component dies.
func Start(t testing.TB, changes ...func(*embedded.Options)) *Cluster {
	t.Helper()
	opts := Options(t)
	for _, change := range changes {
		change(&opts)
	}
	started, err := embedded.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		select {
		case err := <-started.Broken():
			t.Error(err)
		default:
		}
		if err := started.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	admin, err := client.New(started.Config(), client.Options{Scheme: scheme.Scheme})
	if err != nil {
		t.Fatal(err)
	}
	return &Cluster{Cluster: started, Client: admin}
}

// Skip passes d of the cluster's time, and returns when the cluster has done all that was due by then.
func (c *Cluster) Skip(t testing.TB, d time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute+d)
	defer cancel()
	if err := c.Cluster.Skip(ctx, d); err != nil {
		t.Fatalf("passing %s: %v\n%v", d, err, c.Hung(t.Context()))
	}
}

// Await passes time until check returns nil, and returns how much that took. It checks every second at first, and
// later after every fiftieth of the time so far. If within is not enough, the test fails with check's last error.
func (c *Cluster) Await(t testing.TB, within time.Duration, check func() error) time.Duration {
	t.Helper()
	for began := c.Now(); ; {
		err, passed := check(), c.Now().Sub(began)
		if err == nil {
			return passed
		}
		if passed >= within {
			t.Fatalf("after %s of the cluster's time: %v", within, err)
		}
		c.Skip(t, min(max(time.Second, passed/50), within-passed))
	}
}
