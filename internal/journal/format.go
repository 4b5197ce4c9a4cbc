package journal

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	// format is the version of the envelope and of every record in it.
	format = 1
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
	Format int `json:"format"`
	// Writer names the Book that opened the record last.
	Writer string          `json:"writer"`
	Record json.RawMessage `json:"record"`
}

var gzipMagic = []byte{0x1f, 0x8b}

func seal(writer string, record []byte) ([]byte, error) {
	data := fmt.Appendf(nil, `{"format":%d,"writer":%q,"record":%s}`+"\n", format, writer, record)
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

func unseal[T Record[T]](data []byte) (record T, writer string, err error) {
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
	case e.Format > format:
		return record, "", fmt.Errorf("a newer tidyscale wrote it in format %d, and this one reads format %d", e.Format, format)
	case e.Format < 1 || len(e.Record) == 0:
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
