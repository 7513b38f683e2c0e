package kind

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
)

const (
	// repository is under a reserved domain, so that nothing can ever be pulled in its place.
	repository = "sawhorse.invalid/fake-cloud"
	nonRoot    = "65532:65532"
)

// buildImage packs static binaries, which it takes by name, into the root of an image for Linux. It needs no builder,
// base image or registry. The tag follows from the contents.
func buildImage(arch string, binaries map[string]string) (tag name.Tag, image v1.Image, err error) {
	layer, err := pack(binaries)
	if err != nil {
		return tag, nil, err
	}
	scratch, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{User: nonRoot},
	})
	if err != nil {
		return tag, nil, err
	}
	if image, err = mutate.AppendLayers(scratch, static.NewLayer(layer, types.DockerUncompressedLayer)); err != nil {
		return tag, nil, err
	}
	id, err := image.ConfigName()
	if err != nil {
		return tag, nil, err
	}
	tag, err = name.NewTag(repository + ":" + id.Hex[:12])
	return tag, image, err
}

// loadImage streams the image to the real node, as `docker save` would write it.
func (c *Cluster) loadImage() error {
	nodes, err := newKind().ListInternalNodes(c.claim.name)
	if len(nodes) == 0 {
		return errors.Join(errors.New("its node is gone"), explain(err))
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(tarball.Write(c.factory.imageTag, c.factory.image, writer)) }()
	return explain(nodeutils.LoadImageArchive(nodes[0], reader))
}

func pack(binaries map[string]string) ([]byte, error) {
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	for _, file := range slices.Sorted(maps.Keys(binaries)) {
		content, err := os.ReadFile(binaries[file])
		if err != nil {
			return nil, fmt.Errorf("packing the image: %w", err)
		}
		if err := files.WriteHeader(&tar.Header{Name: file, Mode: 0o555, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := files.Write(content); err != nil {
			return nil, err
		}
	}
	err := files.Close()
	return layer.Bytes(), err
}
