package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Dir is a Store with one file for each record. One process holds it at a time.
type Dir struct {
	path string
	lock *flock.Flock
}

// OpenDir creates the directory if need be, and locks it.
func OpenDir(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking state directory %s: %w", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("state directory %s is in use by another tidyscale", path)
	}
	return &Dir{path: path, lock: lock}, nil
}

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Unlock() }

func (d *Dir) file(name string) string { return filepath.Join(d.path, name+".journal") }

// Read implements [Store]. A file's version is its digest.
func (d *Dir) Read(_ context.Context, name string) ([]byte, string, error) {
	data, err := os.ReadFile(d.file(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	return data, digest(data), nil
}

// Write implements [Store].
func (d *Dir) Write(ctx context.Context, name string, data []byte, version string) (string, error) {
	_, stored, err := d.Read(ctx, name)
	if err != nil {
		return "", err
	}
	if stored != version {
		return "", ErrConflict
	}
	if err := renameio.WriteFile(d.file(name), data, 0o600, renameio.WithTempDir(d.path)); err != nil {
		return "", err
	}
	// The rename survives a power cut only once the directory is on disk.
	dir, err := os.Open(d.path)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	return digest(data), dir.Sync()
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
