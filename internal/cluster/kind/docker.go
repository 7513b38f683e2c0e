package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
)

// DefaultNodeImage is Kind's image of the newest Kubernetes release that Karpenter tests itself on.
const DefaultNodeImage = "kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed"

const (
	engineTimeout = time.Minute
	withoutDocker = "or leave out CLUSTER=kind (--cluster): the embedded cluster needs no Docker"
)

// ErrNoDocker is the cause of an error when there is no Docker, or its engine does not answer.
var ErrNoDocker = errors.New("a Kind cluster needs Docker")

// docker runs Docker's client, as Kind does, and so reaches the same engine.
func docker(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return strings.TrimSpace(string(out)), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("docker %s: %w", args[0], context.Cause(ctx))
	default:
		return "", fmt.Errorf("docker %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
}

// engineArch proves that an engine answers, and returns the GOARCH of its containers.
func engineArch(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	arch, err := docker(ctx, "version", "--format", "{{.Server.Arch}}")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%w, and there is no docker command on the PATH\n"+
			"Install it from https://docs.docker.com/get-docker/, %s", ErrNoDocker, withoutDocker)
	case err != nil:
		return "", fmt.Errorf("%w, and its engine does not answer: %w\n"+
			"Start Docker and check that `docker version` works for this user, %s", ErrNoDocker, err, withoutDocker)
	}
	return arch, nil
}

// ensureNodeImage returns the image's ID. It uses the network only if the engine lacks the image.
func ensureNodeImage(ctx context.Context, image string, progress io.Writer) (string, error) {
	inspect := func() (string, error) { return docker(ctx, "image", "inspect", "--format", "{{.Id}}", "--", image) }
	if id, err := inspect(); err == nil {
		return id, nil
	}
	fmt.Fprintf(progress, "Pulling the node image %s\n", image)
	if _, err := docker(ctx, "pull", "--quiet", "--", image); err != nil {
		return "", fmt.Errorf("the node image %q is not in Docker and cannot be pulled: %w\n"+
			"Check its name and the network, or set KIND_NODE_IMAGE (--kind-node-image) to an image that Docker has", image, err)
	}
	return inspect()
}
