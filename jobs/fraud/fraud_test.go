package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tideway/tideway/stream"
	"github.com/tideway/tideway/stream/streamtest"
)

func at(second int) time.Time { return time.Date(2026, 1, 1, 12, 0, second, 0, time.UTC) }

func TestALargePaymentRightAfterASmallOneIsFraud(t *testing.T) {
	streamtest.Check(t, func(h *streamtest.Harness) {
		in := streamtest.Input(h, func(p Payment) time.Time { return p.At })
		out := streamtest.Output(h, Fraud(in.Stream))

		in.Send(Payment{"ann", 900_00, at(30)}, Payment{"ann", 50, at(0)}) // out of order
		in.Send(Payment{"bob", 50, at(0)}, Payment{"bob", 900_00, at(60)}) // too slow
		in.Send(Payment{"eve", 50, at(0)}, Payment{"eve", 20_00, at(1)}, Payment{"eve", 900_00, at(2)})
		h.Watermark(at(61))

		if got, want := out.Take(), []Alert{{"ann", 900_00, at(30)}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAnAccountIsForgottenAfterAMinute(t *testing.T) {
	h := streamtest.New(t)
	in := streamtest.Input(h, func(p Payment) time.Time { return p.At })
	streamtest.Output(h, Fraud(in.Stream))

	in.Send(Payment{"ann", 50, at(0)})
	h.Watermark(at(59))
	h.Restart()
	before := h.Keys("fraud")
	h.Watermark(at(60))

	if after := h.Keys("fraud"); before != 1 || after != 0 {
		t.Errorf("%d accounts were watched, and then %d; want 1 and 0", before, after)
	}
}

func TestFilesInAndOut(t *testing.T) {
	const small = `{"account":"ann","cents":50,"at":"2026-01-01T12:00:00Z"}` + "\n"
	const large = `{"account":"ann","cents":90000,"at":"2026-01-01T12:00:30Z"}` + "\n"
	input, output := filepath.Join(t.TempDir(), "payments.jsonl"), t.TempDir()
	if err := os.WriteFile(input, []byte(large+small), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := stream.Run(t.Context(), "fraud", stream.Config{Storage: t.TempDir()}, func(job *stream.Job) { build(job, input, output) }); err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(output, "*.jsonl"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the output is %v: %v", files, err)
	}
	if got, err := os.ReadFile(files[0]); string(got) != large {
		t.Errorf("the alerts are %q: %v", got, err)
	}
}
