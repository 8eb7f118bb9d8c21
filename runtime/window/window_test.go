package window

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata" // The machine may have no zones.
)

func TestWindowsAndPanesAreThoseFoundByCounting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		g, at := Grid{Size: 1 + random.Int64N(12), Slide: 1 + random.Int64N(12)}, random.Int64N(100)-50
		first := Span{-20 * 12 * g.Slide, -20*12*g.Slide + g.Size}
		for first.End <= at {
			first = Span{first.Start + g.Slide, first.End + g.Slide}
		}
		edge := func(t int64) bool { return t%g.Slide == 0 || (t-g.Size)%g.Slide == 0 }
		pane := Span{at, at + 1}
		for !edge(pane.Start) {
			pane.Start--
		}
		for !edge(pane.End) {
			pane.End++
		}
		if g.First(at) != first || g.Pane(at) != pane || pane.Start%g.Unit() != 0 {
			t.Fatalf("%+v at %d: window %v and pane %v, want %v and %v", g, at, g.First(at), g.Pane(at), first, pane)
		}
	}
}

func TestTheWidestWindowsDoNotOverflow(t *testing.T) {
	for _, g := range []Grid{{MaxSize, MaxSize, nil}, {MaxSize, 1, nil}, {MaxSize, Day, time.UTC}} {
		for _, at := range []int64{MinTime, MaxTime} {
			if w := g.First(at); !w.Has(at) || w.End-w.Start != g.Size || !g.Pane(at).Has(at) {
				t.Errorf("%+v at %d: window %v, pane %v", g, at, w, g.Pane(at))
			}
		}
	}
}

func TestDaysTileTimeWhereClocksJump(t *testing.T) {
	for _, c := range []struct {
		zone, noon string
		hours      float64
	}{
		{"Europe/Copenhagen", "2024-03-31", 23},
		{"Europe/Copenhagen", "2024-10-27", 25},
		{"America/Sao_Paulo", "2018-11-04", 23}, // It has no midnight.
		{"America/Sao_Paulo", "2018-02-17", 25},
		{"America/Havana", "2023-11-05", 25},   // It has two.
		{"America/St_Johns", "2006-10-29", 25}, // A minute in, clocks go back to the day before.
		{"Australia/Lord_Howe", "2024-04-07", 24.5},
		{"Pacific/Apia", "2011-12-31", 24}, // The day before was skipped.
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		noon, err := time.ParseInLocation("2006-01-02 15", c.noon+" 12", zone)
		if err != nil {
			t.Fatal(err)
		}
		g := Grid{Day, Day, zone}
		if day := g.First(noon.UnixNano()); time.Duration(day.End-day.Start).Hours() != c.hours {
			t.Errorf("%s in %s lasts %v", c.noon, c.zone, time.Duration(day.End-day.Start))
		}
		last := g.First(noon.UnixNano() - 3*Day)
		for at := last.Start; at < noon.UnixNano()+3*Day; at += int64(30 * time.Second) {
			day := g.First(at)
			if !day.Has(at) || g.Pane(at) != day || day != last && day.Start != last.End {
				t.Fatalf("%v is in %v, after %v", time.Unix(0, at).In(zone), day, last)
			}
			last = day
		}
	}
}
