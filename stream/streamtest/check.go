package streamtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// conditions are how a harness runs a job. None of them may change its output.
type conditions struct {
	label               string
	parallelism, splits int
	encoded             bool
	// reversed turns each Send around, and restarts follows each step with a rescale.
	reversed, restarts bool
}

var (
	plain = conditions{parallelism: 1, splits: 1}
	harsh = []conditions{
		{label: "with the records of each Send in reverse", parallelism: 1, splits: 1, reversed: true},
		{label: "at parallelism 4, with 3 splits and every edge encoded", parallelism: 4, splits: 3, encoded: true},
		{label: "with a restore, at parallelism 1 to 3, after each record", parallelism: 2, splits: 2, restarts: true},
	}
)

// Check runs a test as [New] would, and then again: with the records of each Send
// in reverse; in parallel, over several splits and with every edge encoded; and with
// a restore at another parallelism after each record (or 16 times in a longer Send),
// watermark and sleep. It reports any difference in what Take, DeadLetters, Counter
// and Keys return, and in the output that is left at the end, when it calls Finish.
//
// So it finds code that depends on arrival order, and state that a checkpoint loses.
// The order of the output is not compared: Take gives that of the first run. The
// slices of Chunk and the early results of Updates differ by design.
func Check(t testing.TB, test func(h *Harness)) {
	t.Helper()
	tr := new(trial)
	for _, c := range append([]conditions{plain}, harsh...) {
		h := newHarness(t, c, tr)
		test(h)
		h.Finish()
		for _, take := range h.outputs {
			take()
		}
		if h.close(); tr.differs {
			return
		}
		tr.repeating, tr.next = true, 0
	}
}

// A trial is what the first run of a Check saw, look by look.
type trial struct {
	looks     []look
	repeating bool
	next      int
	differs   bool
}

// A look is what one call such as Take returned, as text.
type look struct {
	what  string
	texts []string
}

// hidden starts the part of a text that is compared but not shown.
const hidden = "\x00"

// observe notes what a test is about to see or, in a later run, compares it. If the
// records are the same, it returns them in their first order.
func observe[T any](h *Harness, what string, records []T, text func(T) string) []T {
	h.t.Helper()
	tr := h.trial
	if tr == nil || tr.differs {
		return records
	}
	texts, byText := make([]string, len(records)), map[string][]T{}
	for i, v := range records {
		texts[i] = text(v)
		byText[texts[i]] = append(byText[texts[i]], v)
	}
	if !tr.repeating {
		tr.looks = append(tr.looks, look{what, texts})
		return records
	}
	if tr.next++; tr.next > len(tr.looks) || tr.looks[tr.next-1].what != what {
		h.t.Fatalf("streamtest: %s, the test asked for %s, which it did not at first: make it do the same each time", h.label, what)
	}
	var ordered []T
	var missing, extra []string
	for _, s := range tr.looks[tr.next-1].texts {
		if same := byText[s]; len(same) > 0 {
			ordered, byText[s] = append(ordered, same[0]), same[1:]
		} else {
			missing = append(missing, s)
		}
	}
	for s, left := range byText {
		extra = append(extra, slices.Repeat([]string{s}, len(left))...)
	}
	if tr.differs = len(missing)+len(extra) > 0; !tr.differs {
		return ordered
	}
	h.t.Errorf("streamtest: %s, there is a difference in %s\n  missing: %s\n  extra:   %s", h.label, what, sample(missing), sample(extra))
	return records
}

func sample(texts []string) string {
	const most = 5
	if slices.Sort(texts); len(texts) == 0 {
		return "nothing"
	}
	var shown []string
	for _, s := range texts[:min(len(texts), most)] {
		s, _, _ = strings.Cut(s, hidden)
		shown = append(shown, s)
	}
	if len(texts) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(shown, " ")
}
