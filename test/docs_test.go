package test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// sources returns the text of the checkout's files with some extension, by path.
func sources(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir("..", func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil || path == "..":
			return err
		case e.IsDir() && (strings.HasPrefix(e.Name(), ".") || e.Name() == "testdata"):
			return fs.SkipDir
		case filepath.Ext(path) == extension:
			files[path] = read(t, path)
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found no %s files: %v", extension, err)
	}
	return files
}

type codeBlock struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func codeBlocks(page string) (blocks []codeBlock) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, codeBlock{match[1], match[2]})
	}
	return blocks
}

// A whole program is checked as it is. Anything less has to be quoted from the module, which is compiled.
func TestTheManualsCodeCompiles(t *testing.T) {
	t.Parallel()
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var module []string
	for _, text := range sources(t, ".go") {
		module = append(module, squeeze(text))
	}
	for path, page := range sources(t, ".md") {
		for _, b := range codeBlocks(page) {
			switch quote := squeeze(b.text); {
			case b.language != "go":
			case strings.HasPrefix(quote, "package main"):
				vet(t, path, b.text)
			case !slices.ContainsFunc(module, func(file string) bool { return strings.Contains(file, quote) }):
				t.Errorf("%s: this is in no Go file; put it in an example:\n%s", path, b.text)
			}
		}
	}
}

func vet(t *testing.T, page, program string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	if said, err := exec.CommandContext(t.Context(), "go", "vet", file).CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", page, err, said)
	}
}

var (
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestTheManualsLinksLeadSomewhereAndReachEveryPage(t *testing.T) {
	pages, inReadme := sources(t, ".md"), map[string]bool{}
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(fenced.ReplaceAllString(page, ""), ""), -1) {
			target, anchor := path, match[2]
			if strings.Contains(match[1], "://") {
				continue
			} else if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading #%s", path, target, anchor)
			}
			inReadme[target] = inReadme[target] || path == filepath.Join("..", "README.md")
		}
	}
	for path := range pages {
		if filepath.Dir(path) == filepath.Join("..", "docs") && !inReadme[path] {
			t.Errorf("README.md does not link to %s", path)
		}
	}
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}
