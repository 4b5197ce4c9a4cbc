package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// entry is a file in a tar stream, or a directory if its name ends in a slash.
type entry struct {
	name    string
	mode    int64
	content []byte
}

// pack writes entries that belong to root and carry no date.
func pack(w io.Writer, entries ...entry) error {
	stream := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(e.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := stream.WriteHeader(header); err != nil {
			return err
		}
		if _, err := stream.Write(e.content); err != nil {
			return err
		}
	}
	return stream.Close()
}

func (r release) writeArchives(ctx context.Context) error {
	var files []entry
	for _, platform := range r.platforms {
		b, err := r.build(ctx, platform)
		if err != nil {
			return err
		}
		packed, packErr := archive(r.stem(b), b)
		parts, partsErr := sbom(r.version, b)
		if err := errors.Join(packErr, partsErr); err != nil {
			return err
		}
		files = append(files, entry{name: r.stem(b) + ".tar.gz", content: packed}, entry{name: r.stem(b) + ".cdx.json", content: parts})
	}
	var sums []byte
	for _, file := range files {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(file.content), file.name)
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil { //nolint:gosec // A release is for everyone to read.
		return err
	}
	for _, file := range append(files, entry{name: "SHA256SUMS", content: sums}) {
		path := filepath.Join(r.out, file.name)
		if err := os.WriteFile(path, file.content, 0o644); err != nil { //nolint:gosec // Likewise.
			return err
		}
		fmt.Fprintln(r.progress, "wrote", path)
	}
	return nil
}

func archive(dir string, b binary) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err := errors.Join(pack(zipper,
		entry{name: dir + "/", mode: 0o755},
		entry{dir + "/tidyscale", 0o755, b.content},
		entry{dir + "/LICENSES", 0o644, b.licenses},
	), zipper.Close())
	return packed.Bytes(), err
}
