package logs

import (
	"bytes"
	"log"
	"log/slog"
	"strings"
	"testing"
)

func TestALibraryWarnsOfAFewErrorsAndOfNothingElse(t *testing.T) {
	var out bytes.Buffer
	format := JSON
	library := From(format.New(&out, slog.LevelInfo), "memberlist")
	lines := log.New(library, "", 0)
	lines.Print("[WARN] a detail")
	library.Infof("%s", "another")
	for range 100 {
		lines.Print("[ERR] no route")
	}
	const want = `"level":"WARN","msg":"no route","library":"memberlist"}`
	if n := strings.Count(out.String(), want); n < 5 || n > 20 || n != strings.Count(out.String(), "\n") {
		t.Errorf("the log is:\n%s", &out)
	}
}
