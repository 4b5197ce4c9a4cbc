// Command gendocs writes the pages of docs/reference from the code that they
// describe. Run it from the root of the repository.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
)

const directory = "docs/reference"

func main() {
	for name, text := range pages() {
		if err := os.WriteFile(filepath.Join(directory, name), text, 0o644); err != nil { //nolint:gosec // Documentation is for everyone.
			log.Fatal(err)
		}
	}
}

func pages() map[string][]byte {
	texts := map[string][]byte{}
	for name, write := range map[string]func(io.Writer){"configuration.md": configurationPage, "flags.md": flagsPage, "metrics.md": metricsPage} {
		page := bytes.NewBufferString("<!-- Written by `make generate`. Change the code, not this page. -->\n\n")
		write(page)
		texts[name] = page.Bytes()
	}
	return texts
}

func heading(w io.Writer, columns ...string) {
	fmt.Fprintln(w)
	row(w, columns...)
	fmt.Fprintln(w, "|"+strings.Repeat("---|", len(columns)))
}

func row(w io.Writer, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(w, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	fmt.Fprintln(w, "|")
}

// prose keeps Markdown from reading anything into a sentence.
var prose = strings.NewReplacer("<", "&lt;", "*", `\*`, "$", `\$`, "~", `\~`).Replace

// code sets each word in code style.
func code(words ...string) string {
	if text := strings.Join(words, "`, `"); text != "" {
		return "`" + text + "`"
	}
	return ""
}
