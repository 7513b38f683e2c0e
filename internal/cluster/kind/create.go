package kind

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	kindconfig "github.com/karpenter-sawhorse/sawhorse/kind-config"
)

const (
	knownIssues = "https://kind.sigs.k8s.io/docs/user/known-issues/"
	// lateContainer is how long an engine may go on creating a container after its client was interrupted.
	lateContainer = 20 * time.Second
)

func newKind() *kindcluster.Provider {
	return kindcluster.NewProvider(kindcluster.ProviderWithDocker())
}

// markedConfig is kind-config/cluster.yaml with the owner's mark on every node.
func markedConfig(mark string) (*v1alpha4.Cluster, error) {
	var config v1alpha4.Cluster
	if err := yaml.UnmarshalStrict([]byte(kindconfig.Cluster), &config); err != nil {
		return nil, fmt.Errorf("kind-config/cluster.yaml: %w", err)
	}
	for i := range config.Nodes {
		node := &config.Nodes[i]
		node.ExtraMounts = append(node.ExtraMounts, v1alpha4.Mount{HostPath: "/dev/null", ContainerPath: mark, Readonly: true})
	}
	return &config, nil
}

// create makes the cluster in place of whatever is left of ours. After an error the caller must remove it.
func (c *claim) create(ctx context.Context, config *v1alpha4.Cluster, nodeImage string) error {
	if err := c.remove(ctx); err != nil {
		return err
	}
	if err := c.clearState(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		done <- newKind().Create(c.name,
			kindcluster.CreateWithV1Alpha4Config(config.DeepCopy()),
			kindcluster.CreateWithNodeImage(nodeImage),
			kindcluster.CreateWithKubeconfigPath(c.kubeconfig()),
			// Kind would otherwise delete by name, without asking whose cluster it is.
			kindcluster.CreateWithRetain(true))
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = c.abortCreation(context.WithoutCancel(ctx), done)
	}
	// If a terminal's Ctrl-C reached `docker run`, its container may be yet to appear.
	if failed := kindexec.RunErrorForError(err); failed != nil && ctx.Err() != nil && slices.Contains(failed.Command, "run") {
		late, cancel := context.WithTimeout(context.WithoutCancel(ctx), lateContainer)
		defer cancel()
		_ = cluster.Await(late, "the container", func(ctx context.Context) error {
			if maker, _ := c.origin(ctx); maker == absent {
				return errors.New("there is none")
			}
			return nil
		})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("creating it from %s: %w\nCheck that this is a Kind node image, and see %s", nodeImage, explain(err), knownIssues)
	}
	return nil
}

// abortCreation makes Kind, which takes no context, fail: it deletes the node under it.
func (c *claim) abortCreation(ctx context.Context, done <-chan error) error {
	for {
		_ = c.remove(ctx) // the caller removes it once more, and reports that
		select {
		case err := <-done:
			return err
		case <-time.After(checkInterval):
		}
	}
}

// explain adds to an error of Kind's the end of the failed command's output.
func explain(err error) error {
	failed := kindexec.RunErrorForError(err)
	if failed == nil {
		return err
	}
	lines := strings.Split(strings.TrimRight(withoutStack(string(redact(failed.Output))), "\n"), "\n")
	return fmt.Errorf("%s\n%s", redact([]byte(err.Error())), strings.Join(lines[max(0, len(lines)-20):], "\n"))
}

var stackFrame = regexp.MustCompile(`(?m)^\S+\n\t\S+\.(go|s):\d+$\n?`)

// withoutStack drops the stack trace with which kubeadm follows its error, and which would push that out of view.
func withoutStack(output string) string { return stackFrame.ReplaceAllString(output, "") }
