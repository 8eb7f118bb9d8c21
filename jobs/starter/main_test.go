package main

import (
	"slices"
	"testing"
	"time"

	"github.com/tideway/tideway/stream/streamtest"
)

func at(second int) time.Time { return time.Date(2026, 1, 1, 9, 0, second, 0, time.UTC) }

// Check runs this on the real engine, and again out of order, in parallel and through restarts.
func TestATotalComesWhenItsMinuteIsOver(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input(h, func(o Order) time.Time { return o.At })
		out := streamtest.Output(h, totals(in.Stream))

		in.Send(Order{at(5), "north", 1200}, Order{at(61), "north", 900}, Order{at(59), "north", 300})
		if got := out.Take(); len(got) > 0 {
			t.Errorf("got %v while the minute was open", got)
		}

		h.Watermark(at(60))
		if got, want := out.Take(), []Total{{at(0), "north", 1500}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
