// Command release builds what tidyscale is distributed as: archives with SBOMs
// and checksums, and a container image that needs no daemon and no base image.
// The same source, version and Go release give the same bytes. The Makefile's
// dist, image and push targets run it, and so does the Dockerfile.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
)

// release is one run's settings.
type release struct {
	source, out, version string
	platforms            []string
	image                string
	progress             io.Writer
}

// A version goes into file names, linker flags and a package URL.
var validVersion = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, progress io.Writer) error {
	r := release{progress: progress}
	flags := flag.NewFlagSet("release", flag.ExitOnError)
	flags.StringVar(&r.source, "source", "../..", "the checkout")
	flags.StringVar(&r.out, "out", "../../dist", "where to write")
	flags.StringVar(&r.version, "version", "devel", "what the binary reports")
	flags.StringVar(&r.image, "image", "tidyscale:devel", "the image's name and tag")
	platforms := flags.String("platforms", "linux/amd64 linux/arm64", "OS/ARCH pairs")
	if err := flags.Parse(args); err != nil {
		return err
	}
	r.platforms = strings.Fields(*platforms)
	if len(r.platforms) == 0 {
		return errors.New("no platform is given")
	}
	if !validVersion.MatchString(r.version) {
		return fmt.Errorf("version %q: use only letters, digits, dots, hyphens and underscores", r.version)
	}
	switch strings.Join(flags.Args(), " ") {
	case "archives":
		return r.writeArchives(ctx)
	case "image":
		return r.writeImage(ctx)
	case "rootfs":
		return r.writeRootFS(ctx)
	case "push":
		return r.pushImage(ctx)
	}
	return errors.New("usage: release [flags] archives|image|push|rootfs")
}
