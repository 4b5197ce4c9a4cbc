package journal

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// Records stay readable with kubectl until they need the room.
	compressAbove = 256 << 10
	// A ConfigMap holds 1 MiB.
	maxStored  = 960 << 10
	maxDecoded = 64 << 20
)

var (
	// ErrUnreadable means that a record is damaged or from a newer release. It
	// is left untouched.
	ErrUnreadable = errors.New("unreadable journal record")
	// ErrFull means that a change would make a record too large to store.
	ErrFull = errors.New("the journal is full")
)

type envelope struct {
	// Format is the oldest that holds the record, so that older releases can read it.
	Format int `json:"format"`
	// Waits lets a release that can't read the record say why.
	Waits []Wait `json:"rollbackWaits,omitempty"`
	// Writer names the Book that opened the record last.
	Writer string          `json:"writer"`
	Record json.RawMessage `json:"record"`
}

var gzipMagic = []byte{0x1f, 0x8b}

func seal(writer string, record []byte, waits []Wait) ([]byte, error) {
	format, reasons := firstFormat, ""
	for _, wait := range waits {
		format = max(format, wait.Format)
	}
	if len(waits) > 0 {
		encoded, err := json.Marshal(waits)
		if err != nil {
			return nil, err
		}
		reasons = `"rollbackWaits":` + string(encoded) + ","
	}
	// json.Marshal would scan the whole record once more.
	data := fmt.Appendf(nil, `{"format":%d,%s"writer":%q,"record":%s}`+"\n", format, reasons, writer, record)
	if len(data) <= compressAbove {
		return data, nil
	}
	var packed bytes.Buffer
	zip, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	if _, err := zip.Write(data); err != nil {
		return nil, err
	}
	if err := zip.Close(); err != nil {
		return nil, err
	}
	if packed.Len() > maxStored || len(data) > maxDecoded {
		return nil, fmt.Errorf("%w: a record holds %d KiB; more fits when some work has finished", ErrFull, maxStored>>10)
	}
	return packed.Bytes(), nil
}

// newerError means that a record is whole, and in a format that this release can't read.
type newerError struct {
	envelope
	readable int
}

func (e newerError) Error() string {
	return fmt.Sprintf("a newer tidyscale wrote it in format %d, and this one reads format %d", e.Format, e.readable)
}

// remedy tells an operator how to keep the work in a record that can't be read.
func remedy(err error) string {
	newer, ok := errors.AsType[newerError](err)
	if !ok {
		return "repair it"
	}
	var conditions []string
	for _, wait := range newer.Waits {
		if wait.Format > newer.readable {
			conditions = append(conditions, wait.Until)
		}
	}
	return "run the newer release until " + cmp.Or(strings.Join(conditions, " and "), "its work has finished")
}

func unseal[T Record[T]](data []byte, readable int) (record T, writer string, err error) {
	if bytes.HasPrefix(data, gzipMagic) {
		zip, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return record, "", err
		}
		data, err = io.ReadAll(io.LimitReader(zip, maxDecoded))
		if err != nil {
			return record, "", err
		}
	}
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return record, "", err
	}
	switch {
	case e.Format > readable:
		return record, "", newerError{envelope: e, readable: readable}
	case e.Format < firstFormat || len(e.Record) == 0:
		return record, "", errors.New("it has no format or no record")
	}
	// A field that was skipped here would be lost with the next write.
	decoder := json.NewDecoder(bytes.NewReader(e.Record))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&record); err != nil {
		return record, "", err
	}
	return record, e.Writer, record.Validate()
}
