// Package journal keeps unfinished work across crashes. A [Book] is one
// versioned record, written before the work it describes; a [Store] is where
// Books live.
package journal

import (
	"context"
	"errors"
)

// ErrConflict means that a record is no longer at the version that was read.
var ErrConflict = errors.New("the journal was changed by someone else")

// Store holds named records and replaces each atomically. Names are valid
// DNS labels.
type Store interface {
	// Read returns a record and its version. For a record that doesn't exist
	// the version is empty and the error is nil.
	Read(ctx context.Context, name string) (data []byte, version string, err error)
	// Write replaces the record if it is still at version, or creates it if
	// version is empty and it doesn't exist. Otherwise it returns ErrConflict.
	// After any other error the write may or may not have happened.
	Write(ctx context.Context, name string, data []byte, version string) (newVersion string, err error)
}
