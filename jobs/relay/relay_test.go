package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tideway/tideway/stream"
)

func between(from, to string) config { return config{from: end{url: from}, to: end{url: to}} }

func run(t *testing.T, cfg config) (err error) {
	cfg.format = cmp.Or(cfg.format, "json")
	ran := stream.Run(t.Context(), "relay", stream.Config{Storage: t.TempDir()}, func(job *stream.Job) { err = cfg.build(job) })
	return cmp.Or(err, ran)
}

func TestEachFormatIsCopiedFromFileToFile(t *testing.T) {
	const input = "{\"n\": 12345678901234567890, \"s\": \"<é>\"}\r\n[]"
	for format, want := range map[string]string{
		"json": "{\"n\":12345678901234567890,\"s\":\"<é>\"}\n[]\n", "text": strings.Replace(input, "\r", "", 1) + "\n", "bytes": input,
	} {
		cfg := between(filepath.Join(t.TempDir(), "in"), t.TempDir())
		cfg.format = format
		if err := cmp.Or(os.WriteFile(cfg.from.url, []byte(input), 0o600), run(t, cfg)); err != nil {
			t.Fatal(err)
		}
		var got []byte
		parts, err := filepath.Glob(filepath.Join(cfg.to.url, "part-*"))
		if len(parts) == 1 {
			got, err = os.ReadFile(parts[0])
		}
		if string(got) != want {
			t.Errorf("as %s it wrote %q to %v, %v", format, got, parts, err)
		}
	}
}

func TestAMistakeNamesItsFlag(t *testing.T) {
	dir := t.TempDir()
	for want, cfg := range map[string]config{
		"give --from and --to":      between(dir, ""),
		"--from: the URL's scheme":  between("nonsense://", dir),
		"--to: the URL's scheme":    between(dir, "generate://"),
		"--from: write generate://": between("generate://?count=many", dir),
		"--listen, --public":        {from: end{url: dir}, to: end{url: dir}, listen: true},
		"--to-token-file":           {from: end{url: dir}, to: end{url: dir, tokenFile: "token"}},
		"json, text or bytes":       {from: end{url: dir}, to: end{url: dir}, format: "xml"},
	} {
		if err := run(t, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
