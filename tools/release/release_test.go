package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

const (
	platform = "linux/" + runtime.GOARCH
	stem     = "tidyscale_v1.2.3_linux_" + runtime.GOARCH
)

// releaseTo releases a tiny program of the product's shape, and returns where.
func releaseTo(t *testing.T, args ...string) (out string, err error) {
	out = t.TempDir()
	usual := []string{"-source", "testdata/product", "-out", out, "-version", "v1.2.3", "-platforms", platform}
	return out, run(t.Context(), append(usual, args...), io.Discard)
}

func TestArchivesAreCompleteAndReproducible(t *testing.T) {
	out := must(releaseTo(t, "archives"))
	packed, parts := must(os.ReadFile(filepath.Join(out, stem+".tar.gz"))), must(os.ReadFile(filepath.Join(out, stem+".cdx.json")))

	want := fmt.Sprintf("%x  %s.tar.gz\n%x  %s.cdx.json\n", sha256.Sum256(packed), stem, sha256.Sum256(parts), stem)
	for _, dir := range []string{out, must(releaseTo(t, "archives"))} {
		if got := string(must(os.ReadFile(filepath.Join(dir, "SHA256SUMS")))); got != want {
			t.Errorf("checksums:\n%swant:\n%s", got, want)
		}
	}

	files := unpack(must(gzip.NewReader(bytes.NewReader(packed))))
	checkBinary(t, files[stem+"/tidyscale"])
	for _, terms := range []string{"The product's terms.", "The library's terms."} {
		if !bytes.Contains(files[stem+"/LICENSES"], []byte(terms)) {
			t.Errorf("LICENSES lacks %q", terms)
		}
	}

	var bom cdx.BOM
	if err := cdx.NewBOMDecoder(bytes.NewReader(parts), cdx.BOMFileFormatJSON).Decode(&bom); err != nil {
		t.Fatal(err)
	}
	if got := *bom.Components; len(got) != 2 || got[0].Name != "stdlib" || got[1].PackageURL != "pkg:golang/example.com/library@v1.0.0" {
		t.Errorf("components: %+v", got)
	}
	if got, want := (*bom.Metadata.Component.Hashes)[0].Value, fmt.Sprintf("%x", sha256.Sum256(files[stem+"/tidyscale"])); got != want {
		t.Errorf("the SBOM is of %s, and the binary is %s", got, want)
	}
}

func TestTheImageIsTheSameWrittenAndPushed(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	// An empty file keeps the tester's own logins out of this.
	logins := t.TempDir()
	if err := os.WriteFile(filepath.Join(logins, "config.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DOCKER_CONFIG", logins)
	tag := must(name.NewTag(server.Listener.Addr().String() + "/tidyscale:v1.2.3"))
	must(releaseTo(t, "-image", tag.String(), "push"))
	out := must(releaseTo(t, "-image", tag.String(), "image"))

	pushed := must(remote.Index(tag))
	if err := validate.Index(pushed); err != nil {
		t.Error(err)
	}
	written := must(must(layout.ImageIndexFromPath(filepath.Join(out, "oci"))).IndexManifest()).Manifests
	if len(written) != 1 || written[0].Digest != must(pushed.Digest()) {
		t.Errorf("the layout has %v, and the registry %v", written, must(pushed.Digest()))
	}

	image := must(tarball.ImageFromPath(filepath.Join(out, stem+".image.tar"), &tag))
	config := must(image.ConfigFile())
	if config.Config.User != "65532:65532" || config.Platform().String() != platform {
		t.Errorf("runs as %q on %s", config.Config.User, config.Platform())
	}
	files := unpack(mutate.Extract(image))
	checkBinary(t, files[strings.TrimPrefix(config.Config.Entrypoint[0], "/")])
	if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("the image has no CA roots")
	}
}

func TestTheDockerfileMakesTheSameImage(t *testing.T) {
	image := must(tarball.ImageFromPath(filepath.Join(must(releaseTo(t, "image")), stem+".image.tar"), nil))
	rootFS := must(os.ReadFile(filepath.Join(must(releaseTo(t, "rootfs")), "rootfs.tar")))
	if !bytes.Equal(rootFS, must(io.ReadAll(must(must(image.Layers())[0].Uncompressed())))) {
		t.Error("the files that the Dockerfile unpacks are not the image's")
	}

	config := must(image.ConfigFile()).Config
	want := []string{"USER " + config.User, fmt.Sprintf("ENTRYPOINT %q", config.Entrypoint), "ENV " + strings.Join(config.Env, " ")}
	for label, value := range config.Labels {
		want = append(want, "LABEL "+label+"="+strings.ReplaceAll(value, "v1.2.3", "$VERSION"))
	}
	dockerfile := string(must(os.ReadFile("../../Dockerfile")))
	for _, line := range want {
		if !strings.Contains(dockerfile, "\n"+line+"\n") {
			t.Errorf("the Dockerfile lacks %s", line)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"REGISTRY/NAME:TAG":   {"-image", "tidyscale:v1", "push"},
		"use only letters":    {"-version", "v1 -X", "archives"},
		"not OS/ARCH":         {"-platforms", "arm64", "archives"},
		"image is for linux":  {"-platforms", "darwin/arm64", "image"},
		"archives|image|push": {"zip"},
	} {
		if _, err := releaseTo(t, args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}

func checkBinary(t *testing.T, content []byte) {
	t.Helper()
	if libraries := must(must(elf.NewFile(bytes.NewReader(content))).ImportedLibraries()); len(libraries) > 0 {
		t.Errorf("the binary needs %v", libraries)
	}
	if runtime.GOOS != "linux" {
		return
	}
	path := filepath.Join(t.TempDir(), "tidyscale")
	if err := os.WriteFile(path, content, 0o700); err != nil {
		t.Fatal(err)
	}
	if got := string(must(exec.Command(path).CombinedOutput())); got != "v1.2.3\n" {
		t.Errorf("the binary says %q, want its version", got)
	}
}

func unpack(r io.Reader) map[string][]byte {
	files := map[string][]byte{}
	for stream := tar.NewReader(r); ; {
		header, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(header, err).Name] = must(io.ReadAll(stream))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
