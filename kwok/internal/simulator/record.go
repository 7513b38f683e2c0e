package simulator

import (
	"context"
	"errors"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenter-sawhorse/sawhorse/internal/recorder"
)

// record writes every change in the cluster to a file, for a caller that is not on the skipping clock and so could
// not tell when one happened. A gap ends the cloud.
func record(ctx context.Context, mgr manager.Manager, path string) error {
	if path == "" {
		return nil
	}
	cluster, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	recording, err := recorder.Start(ctx, cluster, recorder.Scope{}, &recorder.Stream{To: file})
	if err != nil {
		return errors.Join(err, file.Close())
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return errors.Join(recording.Wait(ctx), file.Close()) }))
}
