package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// A cell is one page in one minute.
type cell struct {
	page   string
	minute int64
}

// writeViews deals made-up views over two logs, and returns their plain count.
func writeViews(dir string) (map[cell]int64, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	counts, start := map[cell]int64{}, time.Now().Add(-time.Hour).UTC()
	popularity := rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), 0)), 1.2, 2, 999)
	var logs [2][]byte
	for i := range demoViews {
		page, at := fmt.Sprintf("/blog/post-%d", popularity.Uint64()+1), start.Add(time.Duration(i)*time.Millisecond)
		counts[cell{page, at.Truncate(time.Minute).Unix()}]++
		logs[i%2] = fmt.Appendf(logs[i%2], `{"visitTimestamp":"%s","page":"%s"}`+"\n", at.Format(time.RFC3339Nano), page)
	}
	return counts, errors.Join(os.WriteFile(filepath.Join(dir, "a.jsonl"), logs[0], 0o600), os.WriteFile(filepath.Join(dir, "b.jsonl"), logs[1], 0o600))
}

// readCounts sums the job's rows, so that a repeated one shows.
func readCounts(dir string) (map[cell]int64, error) {
	files, err := fs.Glob(os.DirFS(dir), "[^._]*")
	if err != nil {
		return nil, err
	}
	counts := map[cell]int64{}
	for _, name := range files {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var row struct {
				Page  string
				Start time.Time
				Views int64
			}
			if err := json.Unmarshal(line, &row); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			counts[cell{row.Page, row.Start.Unix()}] += row.Views
		}
	}
	return counts, nil
}

func topPages(counts map[cell]int64) table {
	byPage := map[string]int64{}
	for c, n := range counts {
		byPage[c.page] += n
	}
	pages := slices.SortedFunc(maps.Keys(byPage), func(a, b string) int { return cmp.Compare(byPage[b], byPage[a]) })
	t := table{{"TOP PAGES", "VIEWS"}}
	for _, page := range pages[:min(5, len(pages))] {
		t.add(page, humanize.Comma(byPage[page]))
	}
	return t
}
