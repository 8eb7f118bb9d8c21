//go:build linux

package main

import (
	"slices"
	"testing"
)

func TestMain(m *testing.M) {
	if !playPart() {
		m.Run()
	}
}

func TestAWideJobCommitsAndRecovers(t *testing.T) {
	tideway, err := build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const workers = 12
	figures, err := measure(t.Context(), tideway, t.TempDir(), size{coordinators: 1, workers: workers, slots: 5, segments: 4, epochs: 1})
	if err != nil {
		t.Fatal(err)
	}
	// It listens, and has a data line and a control line each way with each peer, whatever their slots.
	if want := (figure{"size: sockets of the lead's process", 1 + 4*(workers-1), ""}); !slices.Contains(figures, want) {
		t.Errorf("no %v among %v", want, figures)
	}
}
