package journal

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Record is the content of a Book. Its zero value is an empty journal.
type Record[T any] interface {
	// Clone returns a copy that can be edited without touching the original.
	Clone() T
	// Validate rejects a stored record that can't be acted on.
	Validate() error
}

// ErrClosed means that the Book was closed, or that another process opened it.
var ErrClosed = errors.New("the journal is no longer held by this replica")

// writeTimeout keeps a silent store from holding up the updates behind a write.
const writeTimeout = 4 * time.Second

// Book is one record in a Store. Opening it fences off whoever had it open
// before: their next write fails, and so does the work that depended on it.
type Book[T Record[T]] struct {
	store        Store
	name, writer string
	additions    additions
	current      atomic.Pointer[T]

	mu      sync.Mutex
	waiting []*edit[T]
	broken  error

	// writing is held during a write, and guards the fields below.
	writing *semaphore.Weighted
	version string
	encoded []byte
	// doubts holds the digests of writes that failed and may yet have landed.
	doubts map[[sha256.Size]byte]bool
}

type edit[T any] struct {
	ctx   context.Context
	apply func(*T) error
	// refusal is why the edit was left out of the write.
	refusal, result error
}

// Open reads a record and claims it. A missing one is empty.
func Open[T Record[T]](ctx context.Context, store Store, name string) (*Book[T], error) {
	added, err := additionsOf(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	b := &Book[T]{
		store: store, name: name, writer: rand.Text(), additions: added,
		writing: semaphore.NewWeighted(1), doubts: map[[sha256.Size]byte]bool{},
	}
	ctx, cancel := context.WithTimeout(ctx, 2*writeTimeout)
	defer cancel()
	data, version, err := store.Read(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading journal record %s: %w", name, err)
	}
	if _, err := b.adopt(data, version); err != nil {
		return nil, err
	}
	if err := b.write(ctx, b.Get(), b.encoded); err != nil {
		return nil, fmt.Errorf("claiming journal record %s: %w", name, err)
	}
	return b, nil
}

// Get returns the record as last written: the same pointer until it changes.
// The caller must not change it.
func (b *Book[T]) Get() *T { return b.current.Load() }

// Err says why the Book takes no more updates, or is nil.
func (b *Book[T]) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.broken
}

// Close refuses all later updates.
func (b *Book[T]) Close() { b.fail(ErrClosed) }

func (b *Book[T]) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.broken == nil {
		b.broken = err
	}
}

// Update lets apply edit a copy of the record and stores the result. After an
// error the record is as it was. apply may run more than once and on another
// goroutine. Updates that arrive during a write share the next one.
func (b *Book[T]) Update(ctx context.Context, apply func(*T) error) error {
	// Another Update may write this edit in its batch. The result starts as an error, so
	// that a panic there can't look like success.
	own := &edit[T]{ctx: ctx, apply: apply, result: errors.New("the journal update was interrupted")}
	b.mu.Lock()
	b.waiting = append(b.waiting, own)
	b.mu.Unlock()

	// The caller can't give up here: another one may be writing its edit.
	if err := b.writing.Acquire(context.WithoutCancel(ctx), 1); err != nil {
		return err
	}
	defer b.writing.Release(1)
	b.mu.Lock()
	edits := b.waiting
	b.waiting = nil
	b.mu.Unlock()
	if len(edits) > 0 {
		b.flush(ctx, edits)
	}
	return own.result
}

func (b *Book[T]) flush(ctx context.Context, edits []*edit[T]) {
	// One caller hanging up must not leave everyone's write in doubt.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	err := b.commit(ctx, edits)
	if errors.Is(err, ErrConflict) {
		err = b.reload(ctx)
		if err == nil {
			err = b.commit(ctx, edits)
		}
	}
	if err != nil {
		err = fmt.Errorf("writing journal record %s: %w", b.name, err)
	}
	for _, e := range edits {
		e.result = cmp.Or(e.refusal, err)
	}
}

func (b *Book[T]) commit(ctx context.Context, edits []*edit[T]) error {
	if err := b.Err(); err != nil {
		return err
	}
	next := *b.Get()
	for _, e := range edits {
		e.refusal = e.ctx.Err()
		if e.refusal != nil {
			continue
		}
		draft := next.Clone()
		e.refusal = e.apply(&draft)
		if e.refusal == nil {
			next = draft
		}
	}
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	// A write in doubt holds work that its caller was told had failed, so it is
	// overwritten at the first chance.
	if bytes.Equal(encoded, b.encoded) && len(b.doubts) == 0 {
		return nil
	}
	if err := b.write(ctx, &next, encoded); err != nil {
		return err
	}
	b.encoded = encoded
	b.current.Store(&next)
	return nil
}

func (b *Book[T]) write(ctx context.Context, record *T, encoded []byte) error {
	waits := b.additions.waits(record)
	data, err := seal(b.writer, encoded, waits)
	if err != nil {
		return err
	}
	version, err := b.store.Write(ctx, b.name, data, b.version)
	switch {
	case errors.Is(err, ErrConflict):
		return err
	case err != nil:
		b.doubts[sha256.Sum256(data)] = true
	default:
		b.version = version
		clear(b.doubts)
	}
	if tracker, ok := b.store.(*Tracker); ok {
		tracker.note(b.name, waits, err != nil)
	}
	return err
}

// reload finds out what is behind a conflict: a write of ours that landed
// after all, an operator's edit or deletion, or a new leader.
func (b *Book[T]) reload(ctx context.Context) error {
	data, version, err := b.store.Read(ctx, b.name)
	if err != nil {
		return err
	}
	if version != "" && b.doubts[sha256.Sum256(data)] {
		b.version = version
		return nil
	}
	writer, err := b.adopt(data, version)
	if err == nil && version != "" && writer != b.writer {
		err = ErrClosed
	}
	if err != nil {
		b.fail(err)
	}
	return err
}

func (b *Book[T]) adopt(data []byte, version string) (writer string, err error) {
	var record T
	if version != "" {
		record, writer, err = unseal[T](data, b.additions.newestFormat())
		if err != nil {
			return "", fmt.Errorf("%w %s: %w; %s, or delete it to forget its unfinished work", ErrUnreadable, b.name, err, remedy(err))
		}
	}
	b.encoded, err = json.Marshal(record)
	if err != nil {
		return "", err
	}
	b.version = version
	b.current.Store(&record)
	return writer, nil
}
