package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

const (
	reopenSoon = 2 * time.Second
	// reopenLater outlasts a Lease, so that a deposed leader learns that it is
	// deposed before it would take a record back from its successor.
	reopenLater = 30 * time.Second
)

// Hold keeps a record open until ctx ends. It runs use for each Book that it
// opens; use returns when ctx ends or the Book breaks. trouble is told each
// time that the record can't be opened or is lost.
func Hold[T Record[T]](ctx context.Context, store Store, name string, use func(*Book[T]), trouble func(error)) {
	for {
		book, err := Open[T](ctx, store, name)
		if err == nil {
			use(book)
			book.Close()
			err = book.Err()
		}
		if ctx.Err() != nil {
			return
		}
		trouble(err)
		wait := reopenSoon
		if errors.Is(err, ErrClosed) || errors.Is(err, ErrUnreadable) {
			wait = reopenLater
		}
		if !retry.Wait(ctx, wait, nil) {
			return
		}
	}
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// Name makes a record's name from a kind and any text. Different texts give
// different names.
func Name(kind, text string) string {
	readable := notInLabel.ReplaceAllString(strings.ToLower(kind+"-"+text), "-")
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s-%x", strings.TrimRight(readable[:min(len(readable), 48)], "-"), digest[:4])
}
