package framing

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tideway/tideway/stream/driver"
)

var lines = Lines("lines", ".txt", bufio.ScanLines, func(src []byte, v *string) error {
	*v = string(src)
	return nil
})

// A trickle gives a few bytes at a time, and has the reader wait between them.
type trickle struct {
	rest    string
	step    int
	waiting bool
}

func (t *trickle) Read(p []byte) (int, error) {
	if t.waiting = !t.waiting; t.waiting {
		return 0, ErrWait
	} else if t.rest == "" {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), t.step)], t.rest)
	t.rest = t.rest[n:]
	return n, nil
}

// A scan reads text with buffers of some size, and shows an overlong line as "LONG".
type scan struct {
	text          string
	buffer, limit int
	step          int // 0 for an input that can be sought and never waits
}

func (c scan) scanner(span Range) *Scanner[string] {
	var in io.Reader = strings.NewReader(c.text)
	if c.step > 0 {
		in = &trickle{rest: c.text, step: c.step}
	}
	s := NewScanner(lines, in, span)
	s.usual, s.limit = c.buffer, c.limit
	return s
}

// read checks that a new scanner would carry on rightly from wherever this one stops.
func (c scan) read(t *testing.T, span Range, resume bool) (got []string) {
	s, stops := c.scanner(span), map[int64]int{}
	for err := error(nil); !errors.Is(err, io.EOF); {
		var b driver.Batch[string]
		driver.Reset(&b, 1)
		if err = s.Read(&b); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrWait) {
			t.Fatalf("%+v from %+v: %v", c, span, err)
		}
		if got = append(got, driver.Take(&b).Items...); len(driver.Take(&b).Rejected) > 0 {
			got = append(got, "LONG")
		}
		if stops[s.Offset()] = len(got); len(s.buf) > c.limit {
			t.Fatalf("%+v: the buffer grew to %d", c, len(s.buf))
		}
	}
	for at, done := range stops {
		if resume && !slices.Equal(c.read(t, Range{span.From, at, span.To}, false), got[done:]) {
			t.Fatalf("%+v: resuming %+v at %d does not give %q", c, span, at, got[done:])
		}
	}
	return got
}

func TestLinesAreTheSameAtEveryBufferSizeAndResumePoint(t *testing.T) {
	const text = "a\r\nb😀\r\nc"
	texts := []string{text, "\uFEFF" + text}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, wide)
	}
	for _, text := range texts {
		for buffer := 1; buffer <= len(text); buffer++ {
			for step := range 4 {
				c := scan{text, buffer, 64, step}
				if got := c.read(t, Range{}, true); !slices.Equal(got, []string{"a", "b😀", "c"}) {
					t.Fatalf("%+v: %q", c, got)
				}
			}
		}
	}
}

func TestOverlongLineIsOneDeadLetterInBoundedMemory(t *testing.T) {
	c := scan{"a\n" + strings.Repeat("x", 1000) + "\nb\n" + strings.Repeat("y", 1000), 4, 16, 7}
	if got := c.read(t, Range{}, true); !slices.Equal(got, []string{"a", "LONG", "b", "LONG"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzPartsGiveEveryLineOnce(f *testing.F) {
	f.Add("\uFEFFa\r\n\nb\n0123456789abcdefgh\nc", uint8(3), uint8(2), uint8(1))
	f.Add("\n\n\r\n0123456789abcde\n", uint8(0), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, text string, part, buffer, step uint8) {
		const limit = 16
		if len(text) > 200 || strings.HasPrefix(text, "\xFF\xFE") || strings.HasPrefix(text, "\xFE\xFF") {
			return
		}
		var want, got []string
		for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
			if line = strings.TrimSuffix(line, "\n"); len(line) >= limit {
				line = "LONG"
			}
			want = append(want, strings.TrimSuffix(line, "\r"))
		}
		c, size := scan{text, int(buffer%limit) + 1, limit, int(step)}, int64(part)+1
		for from := int64(0); from < int64(len(text)); from += size {
			got = append(got, c.read(t, Range{from, from, from + size}, true)...)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v in parts of %d: got %q, want %q", c, size, got, want)
		}
	})
}
