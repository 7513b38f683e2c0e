// Package playground keeps clusters up in the background, and finds them again.
//
// Each has a directory in the Store, whose lock its owner holds for as long as it lives. A record with a free lock is
// therefore what a reboot or kill -9 left, and no process ID is ever trusted.
package playground

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/build/toolchain"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/kind"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc/scratch"
)

const (
	// StateVariable names a directory that holds the Store instead of the cache.
	StateVariable = "SAWHORSE_STATE"
	// DefaultName is the name of the cluster that sawhorse up starts.
	DefaultName = "playground"

	lockFile       = "lock"
	recordFile     = "sawhorse.json"
	kubeconfigFile = "kubeconfig"
	logsDir        = "logs"
)

// Record describes a cluster that is up.
type Record struct {
	Name string `json:"-"`
	// Kubeconfig has the same path for every cluster of a name, so an exported KUBECONFIG stays good.
	Kubeconfig string `json:"-"`

	Kind     bool `json:"kind"`
	RealTime bool `json:"realTime"`
	// Karpenter says which one runs, and Settings how. They are nil if a spec left it down.
	Karpenter string             `json:"karpenter"`
	Settings  *provider.Settings `json:"settings"`
	// Provider is a digest of the provider file, if there is one.
	Provider string `json:"provider,omitempty"`
	// Spec is the one that failed on it, if any.
	Spec    string `json:"spec,omitempty"`
	Logs    string `json:"logs"`
	Metrics string `json:"metrics"`
	// Socket is empty while the cluster starts.
	Socket string `json:"socket"`
	// Ended is why it ended unasked, if its owner lived to tell.
	Ended string `json:"ended,omitempty"`
}

// Store is the directory of the clusters that are up.
type Store struct{ dir string }

// OpenStore makes nothing until a cluster is claimed.
func OpenStore() (Store, error) {
	parent, err := toolchain.CacheDir()
	if dir := os.Getenv(StateVariable); dir != "" {
		parent, err = filepath.Abs(dir)
	}
	return Store{filepath.Join(parent, "up")}, err
}

// OwnerLog is for what the owners print once they are in the background, such as a crash.
func (s Store) OwnerLog() string { return filepath.Join(s.dir, "owner.log") }

func (s Store) path(name, file string) string { return filepath.Join(s.dir, name, file) }

// exclusively keeps one process's look at a lock from passing for an owner in the eyes of another.
func (s Store) exclusively(do func() error) error {
	lock := flock.New(filepath.Join(s.dir, lockFile))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(do(), lock.Unlock())
}

// Peek returns every record, whether or not its cluster still lives. One that is damaged has only its name.
func (s Store) Peek() []Record {
	var records []Record
	entries, _ := os.ReadDir(s.dir) // there is none before the first cluster
	for _, entry := range entries {
		record := Record{Name: entry.Name(), Kubeconfig: s.path(entry.Name(), kubeconfigFile)}
		if text, err := os.ReadFile(s.path(record.Name, recordFile)); err == nil {
			_ = json.Unmarshal(text, &record)
			records = append(records, record)
		}
	}
	return records
}

// List returns the clusters that are up or starting. It removes what the others left, and says so.
func (s Store) List(ctx context.Context, notices io.Writer) (live []Record, err error) {
	if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	err = s.exclusively(func() error {
		for _, record := range s.Peek() {
			lock := flock.New(s.path(record.Name, lockFile))
			free, err := lock.TryLock()
			if free {
				err = errors.Join(s.sweep(ctx, record, notices), lock.Unlock())
			} else {
				live = append(live, record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return live, err
}

func (s Store) sweep(ctx context.Context, record Record, notices io.Writer) error {
	fmt.Fprintf(notices, "Clearing away the cluster %s, which ended unasked: %s\n", record.Name,
		cmp.Or(record.Ended, "its process was killed, or the machine restarted"))
	scratch.Sweep()
	if record.Kind {
		if err := kind.Sweep(ctx, notices); err != nil {
			fmt.Fprintf(notices, "Warning: its container is left for the next run on Kind to delete: %v\n", err)
		}
	}
	return s.forget(record.Name)
}

// forget leaves the logs, until the name is next claimed.
func (s Store) forget(name string) error {
	return errors.Join(os.RemoveAll(s.path(name, kubeconfigFile)), os.RemoveAll(s.path(name, recordFile)))
}

// Claim is the sole right to a name. It ends with the process at the latest.
type Claim struct {
	Record
	store Store
	lock  *flock.Flock
}

// ErrTaken is the result of claiming the name of a cluster that is up or starting.
var ErrTaken = errors.New("it is already up or starting")

// Claim records that a cluster is starting. Its logs are in the Store unless the record says otherwise.
func (s Store) Claim(record Record) (*Claim, error) {
	record.Kubeconfig, record.Logs = s.path(record.Name, kubeconfigFile), cmp.Or(record.Logs, s.path(record.Name, logsDir))
	c := &Claim{Record: record, store: s, lock: flock.New(s.path(record.Name, lockFile))}
	if err := os.MkdirAll(s.path(record.Name, "."), 0o700); err != nil {
		return nil, fmt.Errorf("cannot keep a cluster's state (%w); set %s to another directory", err, StateVariable)
	}
	err := s.exclusively(func() error {
		if free, err := c.lock.TryLock(); !free {
			return fmt.Errorf("cannot start the cluster %s: %w", record.Name, cmp.Or(err, ErrTaken))
		}
		return errors.Join(os.RemoveAll(s.path(record.Name, logsDir)), c.write())
	})
	if err != nil {
		return nil, errors.Join(err, c.lock.Unlock())
	}
	return c, nil
}

func (c *Claim) write() error {
	text, err := json.MarshalIndent(c.Record, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(c.store.path(c.Name, recordFile), text, 0o600)
}

// Release gives up the name. A cause other than nil is left for the next command to report.
func (c *Claim) Release(cause error) error {
	return c.store.exclusively(func() error {
		if cause == nil {
			return errors.Join(c.store.forget(c.Name), c.lock.Unlock())
		}
		c.Ended = cause.Error()
		return errors.Join(c.write(), c.lock.Unlock())
	})
}
