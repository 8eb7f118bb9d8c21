package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// The starter job is copied from the engine's checkout, so the two always agree.
const starterFolder, starterName = "jobs/starter", "starter"

var starterFiles = []string{"main.go", "main_test.go", "orders.jsonl", ".gitignore"}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Make a job to start from, with a test and sample data",
		Long: `Make a Go module with a small job, its test and sample data, in a new or empty folder.
The job is named after the folder. Its go.mod points at a checkout of Tideway, which has to stay there.`,
		Example: `  tideway new orders
  tideway new orders --engine ~/src/tideway`,
		Args: takes,
	}
	engine := cmd.Flags().String("engine", "", "`folder` with a checkout of Tideway (default: the one that this command was built from)")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		checkout, err := findCheckout(*engine)
		if err != nil {
			return err
		}
		dir, err := filepath.Abs(args[0])
		if err != nil {
			return err
		}
		name := jobName(filepath.Base(dir))
		files, err := scaffold(checkout, name)
		if err != nil {
			return fmt.Errorf("%s is no checkout of Tideway: %w; clone one, and pass --engine with its folder", checkout, err)
		}
		if err := fill(dir, files); err != nil {
			return err
		}
		show("Made the job %s. Try it:\n\n  cd %s\n  go test\n  go run .", name, shellWord(args[0]))
		return nil
	}
	return cmd
}

// findCheckout returns the folder that the user named, or else that of this source file's module.
func findCheckout(named string) (string, error) {
	if named != "" {
		return filepath.Abs(named)
	}
	const fix = "clone Tideway, and pass --engine with its folder"
	_, file, _, _ := runtime.Caller(0)
	if !filepath.IsAbs(file) {
		return "", errors.New("this tideway was built with -trimpath, as releases are, so it knows of no checkout: " + fix)
	}
	checkout := filepath.Join(file, "..", "..", "..")
	if _, err := os.Stat(checkout); err != nil {
		return "", fmt.Errorf("this tideway was built in %s, which is gone: %s", checkout, fix)
	}
	return checkout, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9_]+`)

// jobName makes of a folder's name one that suits a job, a module and a binary.
func jobName(folder string) string {
	name := strings.Trim(fmt.Sprintf("%.63s", notInName.ReplaceAllString(strings.ToLower(folder), "-")), "-_")
	if module.CheckPath(modulePath(name)) != nil {
		return "job"
	}
	return name
}

// modulePath has a domain, so that no name clashes with the standard library.
func modulePath(name string) string { return "example.com/" + name }

// scaffold returns a new module's files by name.
func scaffold(checkout, name string) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	if files["go.mod"], err = goMod(checkout, name); err != nil {
		return nil, err
	}
	if files["go.sum"], err = os.ReadFile(filepath.Join(checkout, "go.sum")); err != nil {
		return nil, err
	}
	for _, file := range starterFiles {
		text, err := os.ReadFile(filepath.Join(checkout, starterFolder, file))
		if err != nil {
			return nil, err
		}
		files[file] = bytes.ReplaceAll(text, []byte(strconv.Quote(starterName)), []byte(strconv.Quote(name)))
	}
	return files, nil
}

// goMod requires all that the engine does, so that any connector can be imported with no further step.
func goMod(checkout, name string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil {
		return nil, err
	}
	engine, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return nil, err
	}
	if engine.Module == nil || engine.Module.Mod.Path != engineModule || engine.Go == nil {
		return nil, errors.New("its go.mod is another module's")
	}
	requires := []*modfile.Require{{Mod: module.Version{Path: engineModule, Version: "v0.0.0"}}}
	for _, r := range engine.Require {
		requires = append(requires, &modfile.Require{Mod: r.Mod, Indirect: true})
	}
	var mod modfile.File
	err = errors.Join(mod.AddModuleStmt(modulePath(name)), mod.AddGoStmt(engine.Go.Version), mod.AddReplace(engineModule, "", checkout, ""))
	mod.SetRequireSeparateIndirect(requires)
	mod.Cleanup()
	return modfile.Format(mod.Syntax), err
}

// fill writes files into a folder that is missing, or holds nothing but a git repository.
func fill(dir string, files map[string][]byte) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return fmt.Errorf("%w; name a new or empty folder", err)
	}
	for _, e := range entries {
		if e.Name() != ".git" {
			return fmt.Errorf("%s already holds %s, and nothing is ever overwritten: name a new or empty folder", dir, e.Name())
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			return err
		}
	}
	return nil
}

var bareWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord writes a path so that a POSIX shell takes it for one, as it is.
func shellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if bareWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
