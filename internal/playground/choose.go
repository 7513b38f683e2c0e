package playground

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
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

// unknown is the error for a name that is none of the choices.
func unknown(what, name string, choices []string) error {
	const most = 30
	list := strings.Join(lo.Subset(choices, 0, most), ", ")
	if len(choices) > most {
		list += fmt.Sprintf(" and %d more", len(choices)-most)
	}
	return fmt.Errorf("unknown %s %q; %s", what, name, lo.Ternary(list == "", "the cluster has none", "the choices are "+list))
}
