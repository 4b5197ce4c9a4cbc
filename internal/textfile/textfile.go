// Package textfile reads the files that people write: configuration,
// credentials, certificates and user data.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize limits each of them, in bytes on disk.
const MaxSize = 1 << 20

// Read returns a file's text as UTF-8. Windows editors start a file with a
// byte-order mark, and PowerShell writes UTF-16.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > MaxSize {
		return nil, fmt.Errorf("%s has %d bytes; the limit is %d", path, info.Size(), MaxSize)
	}
	return io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
}
