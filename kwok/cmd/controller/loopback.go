package main

import (
	"os"
	"strings"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
)

// Karpenter serves its metrics and health on every interface, and has no setting for that. Only in a pod, where the
// kubelet and the API server must reach them, is that wanted. Elsewhere its manager is made with loopback addresses.
func init() {
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return
	}
	newManager := ctrl.NewManager
	ctrl.NewManager = func(config *rest.Config, opts ctrl.Options) (ctrl.Manager, error) {
		opts.Metrics.BindAddress, opts.HealthProbeBindAddress = onLoopback(opts.Metrics.BindAddress), onLoopback(opts.HealthProbeBindAddress)
		return newManager(config, opts)
	}
}

func onLoopback(address string) string {
	if strings.HasPrefix(address, ":") {
		return "127.0.0.1" + address
	}
	return address
}
