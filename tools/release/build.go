package main

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const versionVariable = "github.com/tidyscale/tidyscale/internal/cli.version"

// binary is tidyscale for one platform.
type binary struct {
	os, arch string
	content  []byte
	info     *buildinfo.BuildInfo
	// licenses holds the terms of tidyscale and of all that is linked into it.
	licenses []byte
}

// stem is how the names of a binary's files begin.
func (r release) stem(b binary) string {
	return strings.Join([]string{"tidyscale", r.version, b.os, b.arch}, "_")
}

func (r release) build(ctx context.Context, platform string) (b binary, err error) {
	var ok bool
	b.os, b.arch, ok = strings.Cut(platform, "/")
	if !ok {
		return b, fmt.Errorf("platform %q is not OS/ARCH", platform)
	}
	fmt.Fprintln(r.progress, "building", platform)
	dir, err := os.MkdirTemp("", "release")
	if err != nil {
		return b, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "tidyscale")
	env := []string{"CGO_ENABLED=0", "GOOS=" + b.os, "GOARCH=" + b.arch}
	// gRPC's trace page, which is never served, calls methods by reflection. With
	// it the linker must keep every exported method of every SDK.
	if _, err := r.runGo(ctx, env, "build", "-tags=grpcnotrace", "-trimpath", "-ldflags=-s -w -X "+versionVariable+"="+r.version, "-o", path, "./cmd/tidyscale"); err != nil {
		return b, err
	}
	b.content, err = os.ReadFile(path)
	if err != nil {
		return b, err
	}
	b.info, err = buildinfo.Read(bytes.NewReader(b.content))
	if err != nil {
		return b, err
	}
	b.licenses, err = r.licenses(ctx, b.info)
	return b, err
}

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)([.-][a-z0-9]+)?$`)

// licenses fails for a module that has none, since nothing lets us ship it.
func (r release) licenses(ctx context.Context, info *buildinfo.BuildInfo) ([]byte, error) {
	args := []string{"list", "-m", "-f", "{{.Path}} {{.Dir}}", info.Main.Path}
	for _, module := range info.Deps {
		args = append(args, module.Path)
	}
	modules, err := r.runGo(ctx, nil, args...)
	if err != nil {
		return nil, err
	}
	var all bytes.Buffer
	for line := range strings.Lines(modules) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("module %s: %w", module, err)
		}
		before := all.Len()
		for _, entry := range entries {
			if entry.IsDir() || !licenseFile.MatchString(entry.Name()) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&all, "==> %s: %s\n\n%s\n", module, entry.Name(), text)
		}
		if all.Len() == before {
			return nil, fmt.Errorf("module %s has no license file", module)
		}
	}
	return all.Bytes(), nil
}

func (r release) runGo(ctx context.Context, env []string, args ...string) (string, error) {
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Env, command.Stderr = r.source, append(os.Environ(), env...), &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &complaints)
	}
	return string(output), nil
}
