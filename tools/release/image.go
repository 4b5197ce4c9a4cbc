package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// writeImage writes an OCI layout of all platforms, and a tarball of each for
// `docker load`.
func (r release) writeImage(ctx context.Context) error {
	tag, err := name.NewTag(r.image)
	if err != nil {
		return fmt.Errorf("image: %w", err)
	}
	dir := filepath.Join(r.out, "oci")
	// A layout is only ever added to, so an old one would keep its blobs.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	index, err := r.index(ctx, func(b binary, image v1.Image) error {
		path := filepath.Join(r.out, r.stem(b)+".image.tar")
		fmt.Fprintln(r.progress, "writing", path)
		return tarball.WriteToFile(path, tag, image)
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(r.progress, "writing", dir)
	return store.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag.TagStr()}))
}

func (r release) pushImage(ctx context.Context) error {
	// A name without a registry means Docker Hub, where this one isn't ours.
	tag, err := name.NewTag(r.image, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("image %q: give all of REGISTRY/NAME:TAG", r.image)
	}
	index, err := r.index(ctx, func(binary, v1.Image) error { return nil })
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Fprintf(r.progress, "pushed %s@%s\n", tag, digest)
	}
	return err
}

func (r release) index(ctx context.Context, built func(binary, v1.Image) error) (v1.ImageIndex, error) {
	var images []mutate.IndexAddendum
	for _, platform := range r.platforms {
		if !strings.HasPrefix(platform, "linux/") {
			return nil, fmt.Errorf("platform %s: an image is for linux", platform)
		}
		b, err := r.build(ctx, platform)
		if err != nil {
			return nil, err
		}
		image, err := r.imageOf(b)
		if err == nil {
			err = built(b, image)
		}
		if err != nil {
			return nil, fmt.Errorf("the image for %s: %w", platform, err)
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: b.os, Architecture: b.arch}}})
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}

// rootFS returns the image's files, as a tar archive.
func rootFS(b binary) ([]byte, error) {
	entries := []entry{{name: "tmp/", mode: 0o1777}}
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/bin/"} {
		entries = append(entries, entry{name: dir, mode: 0o755})
	}
	var files bytes.Buffer
	err := pack(&files, append(entries,
		entry{"etc/ssl/certs/ca-certificates.crt", 0o644, roots()},
		entry{"usr/bin/tidyscale", 0o755, b.content},
		entry{"LICENSES", 0o644, b.licenses},
	)...)
	return files.Bytes(), err
}

// writeRootFS writes the image's files for one platform. The Dockerfile unpacks
// them, so that both ways to an image hold the same.
func (r release) writeRootFS(ctx context.Context) error {
	if len(r.platforms) != 1 {
		return errors.New("rootfs is for one platform: give -platforms")
	}
	b, err := r.build(ctx, r.platforms[0])
	if err != nil {
		return err
	}
	files, err := rootFS(b)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, "rootfs.tar"), files, 0o600)
}

func (r release) imageOf(b binary) (v1.Image, error) {
	files, err := rootFS(b)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.os, Architecture: b.arch,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// Numeric, or the kubelet can't verify runAsNonRoot.
			User:       "65532:65532",
			Env:        []string{"PATH=/usr/bin"},
			Entrypoint: []string{"/usr/bin/tidyscale"},
			Labels:     map[string]string{"org.opencontainers.image.title": "tidyscale", "org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// roots returns Mozilla's trust store as go.mod pins it, so that nothing of the
// building machine's gets in. Roots that are trusted only with conditions are
// left out, because PEM can't say so.
func roots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
