package oracle

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// The file-to-file workload: web server logs in, views per page and minute out.

const (
	pages       = 100_000
	millisecond = "2006-01-02T15:04:05.000Z"
)

// viewAt draws pages with a long tail, at 10,000 views a second.
func viewAt(seed, i int64) (page string, visitor, at int64) {
	r := draw(seed, 4, i)
	rank := (r >> 8 & 0xFFFFFF) % pages >> (r & 15)
	return fmt.Sprintf("/blog/post-%d", rank), int64(mix(r) >> 40), origin + i/10 - int64(r>>50)%maxDisorder
}

// WriteViews writes page view logs to some files in a folder, and returns the answer
// for them. The files all span the same time, as the logs of several servers do.
func WriteViews(dir string, seed, events, files int64) (string, error) {
	type cell struct {
		page string
		end  int64
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	counts := map[cell]int64{}
	for n := range files {
		f, err := os.Create(filepath.Join(dir, fmt.Sprintf("server-%03d.jsonl", n)))
		if err != nil {
			return "", err
		}
		w := bufio.NewWriter(f)
		for i := n; i < events; i += files {
			page, visitor, at := viewAt(seed, i)
			counts[cell{page, windowEnd(at, 60_000)}]++
			fmt.Fprintf(w, `{"visitTimestamp":%q,"page":%q,"visitor":%d,"publishedTimestamp":"2025-12-14T08:00:00.000Z"}`+"\n",
				time.UnixMilli(at).UTC().Format(millisecond), page, visitor)
		}
		if err := errors.Join(w.Flush(), f.Close()); err != nil {
			return "", err
		}
	}
	var want digest
	for c, n := range counts {
		want.add(text(c.page), c.end, n)
	}
	return want.String(), nil
}
