package playground

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
)

// ErrNothingUp is the result of choosing among no clusters.
var ErrNothingUp = errors.New("no cluster is up; `sawhorse up` starts one")

// Choose returns the cluster of that name. With no name it is the one that kubeconfig, the value of KUBECONFIG,
// points at, or else the only one.
func Choose(live []Record, name, kubeconfig string) (Record, error) {
	chosen, found := lo.Find(live, func(r Record) bool {
		return r.Name == name || name == "" && (len(live) == 1 || r.Kubeconfig == filepath.Clean(kubeconfig))
	})
	choices := strings.Join(lo.Map(live, func(r Record, _ int) string { return r.Title() }), ", ")
	switch {
	case found:
		return chosen, nil
	case len(live) == 0:
		return Record{}, ErrNothingUp
	case name != "":
		return Record{}, fmt.Errorf("no cluster named %q is up; the choices are %s", name, choices)
	}
	return Record{}, fmt.Errorf("several clusters are up; choose one with --name, or export its KUBECONFIG: %s", choices)
}

// Open connects to the cluster that Choose gives for a name and KUBECONFIG. It clears away those that have died, and says so.
func Open(ctx context.Context, name string, notices io.Writer) (*Session, error) {
	chosen, err := find(ctx, name, false, notices)
	if err != nil {
		return nil, err
	}
	return connect(chosen[0], answerTimeout)
}

// Down removes the cluster that Open would connect to, or all, and returns the names of those that are gone.
func Down(ctx context.Context, name string, all bool, notices io.Writer) (gone []string, err error) {
	chosen, err := find(ctx, name, all, notices)
	for _, record := range chosen {
		failed := record.Ready()
		if failed == nil {
			removing, cancel := context.WithTimeout(ctx, 3*time.Minute) // ample for Kind on a busy machine
			failed = control.NewClient(record.Socket).Down(removing)
			cancel()
		}
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("removing the cluster %s: %w", record.Name, failed))
		} else {
			gone = append(gone, record.Name)
		}
	}
	return gone, err
}

func find(ctx context.Context, name string, all bool, notices io.Writer) ([]Record, error) {
	store, err := OpenStore()
	if err != nil {
		return nil, err
	}
	live, err := store.List(ctx, notices)
	if err != nil || all && len(live) > 0 {
		return live, err
	}
	chosen, err := Choose(live, name, os.Getenv(clientcmd.RecommendedConfigPathEnvVar))
	if err != nil {
		return nil, err
	}
	return []Record{chosen}, nil
}

// Recorded returns the clusters that may be up, and clears nothing away.
func Recorded() []Record {
	if store, err := OpenStore(); err == nil {
		return store.Peek()
	}
	return nil
}

// Suggest returns what list finds in a cluster, for a shell to complete. It is empty unless the cluster answers promptly.
func Suggest(ctx context.Context, name string, list func(*Session, context.Context) ([]string, error)) (names []string) {
	record, _ := Choose(Recorded(), name, os.Getenv(clientcmd.RecommendedConfigPathEnvVar)) // the empty one is not Ready
	if session, err := connect(record, 2*time.Second); err == nil {
		names, _ = list(session, ctx)
	}
	return names
}

// Title is its name, and the spec that failed on it.
func (r Record) Title() string {
	if r.Spec == "" {
		return r.Name
	}
	return fmt.Sprintf("%s (where %s failed)", r.Name, r.Spec)
}

// Ready fails while the cluster is starting.
func (r Record) Ready() error {
	if r.Socket == "" {
		return fmt.Errorf("the cluster %s is still starting; wait for the command that starts it, or press Ctrl-C there", r.Name)
	}
	return nil
}
