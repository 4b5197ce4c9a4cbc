package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by a release build:
//
//	-ldflags "-X github.com/tidyscale/tidyscale/internal/cli.version=v1.2.3"
var version string

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	if b.Version == "" || b.Version == "(devel)" {
		b.Version = "devel"
	}
	return b
}

func versionCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  tidyscale version -o json",
		Args:    onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := thisBuild()
			return out.print(cmd, b, func(w io.Writer) { fmt.Fprintf(w, "tidyscale %s (%s, %s)\n", b.Version, b.Go, b.Platform) })
		},
	}
	out.register(cmd)
	return cmd
}
