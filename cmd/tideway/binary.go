package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/wire"
)

const engineModule = "github.com/tideway/tideway"

// withBinary calls use with a job binary for one of some platforms: the target
// itself if it is a file, and otherwise one built from that Go package.
func withBinary(ctx context.Context, target string, platforms func() ([]string, error), use func(path, platform string) error) error {
	info, err := os.Stat(target)
	if err != nil && (filepath.IsAbs(target) || !strings.Contains(target, "/") || strings.HasPrefix(target, ".") || strings.HasPrefix(target, "-")) {
		return fmt.Errorf("%w; name a job's binary or its Go package", err)
	}
	path := target
	if err != nil || info.IsDir() || strings.HasSuffix(target, ".go") {
		dir, err := os.MkdirTemp("", "tideway-build-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		wanted, err := platforms()
		if err != nil {
			return err
		}
		path = filepath.Join(dir, "job")
		if err := build(ctx, target, wanted[0], path); err != nil {
			return err
		}
	}
	platform, err := platformOf(path)
	if err != nil {
		return fmt.Errorf("%s is no job binary: %w; a job is a Go program whose main function calls stream.Main", target, err)
	}
	if wanted, err := platforms(); err != nil {
		return err
	} else if !slices.Contains(wanted, platform) {
		return fmt.Errorf("%s is built for %s and has to run on %s: name its package instead, or build it with that GOOS and GOARCH", target, platform, strings.Join(wanted, " or "))
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	return use(path, platform)
}

// build makes a static binary, unless CGO_ENABLED says otherwise. A folder is
// built from inside, so that it may belong to any module.
func build(ctx context.Context, target, platform, output string) error {
	say("building %s for %s", target, platform)
	cmd := exec.CommandContext(ctx, "go", "build", "-o", output, "--", target)
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		cmd.Dir, cmd.Args[len(cmd.Args)-1] = target, "."
	}
	goos, goarch, _ := strings.Cut(platform, "/")
	cmd.Env = slices.Concat([]string{"CGO_ENABLED=0"}, cmd.Environ(), []string{"GOOS=" + goos, "GOARCH=" + goarch})
	if said, err := cmd.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("cannot build %s, as there is no go on the PATH: install Go, or name a binary that was built for %s", target, platform)
	} else if err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", target, err, strings.TrimSpace(string(said)))
	}
	return nil
}

// platformOf returns the platform of a binary that links the engine, without running it.
func platformOf(path string) (platform string, err error) {
	info, err := buildinfo.ReadFile(path)
	if errors.Is(err, os.ErrPermission) {
		return "", err
	} else if err != nil {
		return "", errors.New("it is not a Go executable")
	}
	if !slices.ContainsFunc(append(info.Deps, &info.Main), func(m *debug.Module) bool { return m.Path == engineModule }) {
		return "", fmt.Errorf("it does not import %s/stream", engineModule)
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"], nil
}

// ship puts a job binary in the cluster's storage, and completes a spec to run
// it with some arguments in the present folder.
func ship(ctx context.Context, c *client.Client, target string, spec *wire.Spec) (err error) {
	if spec.Dir, err = os.Getwd(); err != nil {
		return err
	}
	platforms := func() ([]string, error) {
		wanted, err := c.Offer(ctx, &wire.Binary{})
		return wanted.GetPlatforms(), err
	}
	return withBinary(ctx, target, platforms, func(path, platform string) error {
		binary, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = binary.Close() }()
		info, err := binary.Stat()
		if err != nil {
			return err
		}
		if info.Size() > wire.MaxBinary {
			return fmt.Errorf("%s has %s, and a job binary may have up to %s", target, inBytes(info.Size()), inBytes(wire.MaxBinary))
		}
		spec.Platform = platform
		spec.Binary, err = c.Store(ctx, io.NewSectionReader(binary, 0, info.Size()))
		return err
	})
}
