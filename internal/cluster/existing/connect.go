// Package existing runs specs on somebody else's cluster: it finds out what can run there, holds a run to its node
// ceiling, and removes what a run has left.
package existing

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for a kubeconfig with that auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Connection reaches one cluster.
type Connection struct {
	// Kubeconfig is a list of absolute paths, in the form of the variable KUBECONFIG.
	Kubeconfig, Context string
	Config              *rest.Config

	typed    kubernetes.Interface
	metadata metadata.Interface
	client   client.Client
}

// Connect reads a kubeconfig, by default the one that kubectl would, and sends no request.
// It never falls back on the current context, or on the service account of a pod that it runs in.
func Connect(kubeconfig, context string) (_ *Connection, err error) {
	paths := lo.Compact(filepath.SplitList(cmp.Or(kubeconfig, os.Getenv(clientcmd.RecommendedConfigPathEnvVar), clientcmd.RecommendedHomeFile)))
	for i := range paths {
		if paths[i], err = filepath.Abs(paths[i]); err != nil {
			return nil, err
		}
	}
	c := &Connection{Kubeconfig: strings.Join(paths, string(filepath.ListSeparator)), Context: context}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: paths}
	if kubeconfig != "" && len(paths) == 1 {
		rules.ExplicitPath = paths[0] // which must exist
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	choices := fmt.Sprintf("%s has %s", c.Kubeconfig, cmp.Or(strings.Join(slices.Sorted(maps.Keys(loaded.Contexts)), ", "), "none"))
	switch {
	case context == "":
		return nil, errors.New("name the cluster's context with --context, since the current one is never assumed; " + choices)
	case loaded.Contexts[context] == nil:
		return nil, fmt.Errorf("there is no context %q; %s", context, choices)
	case lo.FromPtr(loaded.Clusters[loaded.Contexts[context].Cluster]).Server == "":
		return nil, fmt.Errorf("the context %q of %s names no server", context, c.Kubeconfig)
	}
	loaded.CurrentContext = context
	// The rules let OIDC save a renewed token in the kubeconfig, as kubectl does, since the old one may be void by then.
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err == nil {
		c.Config, err = withRetries(config)
	}
	if err != nil {
		return nil, fmt.Errorf("the context %q: %w", context, err)
	}
	if c.typed, err = kubernetes.NewForConfig(c.Config); err != nil {
		return nil, fmt.Errorf("the context %q: %w", context, err)
	}
	c.metadata = metadata.NewForConfigOrDie(c.Config) // the same settings have just been accepted
	c.client, err = client.New(c.Config, client.Options{})
	return c, err
}

// String names the cluster, without any password in its address.
func (c *Connection) String() string {
	server := c.Config.Host
	if address, err := url.Parse(server); err == nil {
		server = address.Redacted()
	}
	return fmt.Sprintf("context %s, at %s", c.Context, server)
}
