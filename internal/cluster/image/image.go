// Package image packs static binaries into a container image. It needs no builder, base image or registry.
package image

import (
	"archive/tar"
	"bytes"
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
)

const (
	// repository is under a reserved domain, so that nothing can ever be pulled in its place.
	repository = "sawhorse.invalid/fake-cloud"
	nonRoot    = "65532:65532"
)

// Image is a Linux image that holds nothing but its binaries.
type Image struct {
	tag   name.Tag
	image v1.Image
}

// Build makes an image with a file in its root for each of binaries, which maps names to local paths.
func Build(arch string, binaries map[string]string) (Image, error) {
	layer, err := pack(binaries)
	if err != nil {
		return Image{}, err
	}
	scratch, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{User: nonRoot},
	})
	if err != nil {
		return Image{}, err
	}
	image, err := mutate.AppendLayers(scratch, static.NewLayer(layer, types.DockerUncompressedLayer))
	if err != nil {
		return Image{}, err
	}
	id, err := image.ConfigName()
	if err != nil {
		return Image{}, err
	}
	tag, err := name.NewTag(repository + ":" + id.Hex[:12])
	return Image{tag: tag, image: image}, err
}

// Name is the image's reference. Its tag follows from the contents.
func (i Image) Name() string { return i.tag.String() }

// Archive streams the image as `docker save` would.
func (i Image) Archive() io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(tarball.Write(i.tag, i.image, writer)) }()
	return reader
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
