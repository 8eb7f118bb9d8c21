//go:build services && linux

package chaos

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// A blow is a fault, and the change that it strikes during, if any.
type blow struct {
	fault
	change change
}

func (b blow) String() string {
	if b.change.plan == nil {
		return b.name
	}
	return b.name + " during " + b.change.name
}

// A deck deals every blow once before it deals any again. Every second round leaves
// out those that take minutes.
type deck struct {
	luck   *rand.Rand
	left   []blow
	rounds int
	dealt  map[string]bool
}

// owes reports whether a blow that -only picks has been put off, and never dealt.
func (d *deck) owes() bool {
	wanted := regexp.MustCompile(*only) // deal has checked it.
	return slices.ContainsFunc(d.left, func(b blow) bool { return !d.dealt[b.String()] && wanted.MatchString(b.String()) })
}

// deal returns the first blow that fits, and keeps the others for later.
func (d *deck) deal(t testing.TB, fits func(blow) bool) blow {
	t.Helper()
	wanted, err := regexp.Compile(*only)
	must(t, err)
	for range 3 {
		if at := slices.IndexFunc(d.left, func(b blow) bool { return fits(b) && wanted.MatchString(b.String()) }); at >= 0 {
			next := d.left[at]
			d.left, d.dealt[next.String()] = slices.Delete(d.left, at, at+1), true
			return next
		}
		var round []blow
		for _, f := range faults {
			for _, c := range changes {
				if d.rounds%2 == 0 || !f.is(lasting|costly) {
					round = append(round, blow{f, c})
				}
			}
		}
		d.luck.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		d.left, d.rounds = append(d.left, round...), d.rounds+1
	}
	t.Fatalf("-only %q leaves no fault for this run", *only)
	return blow{}
}

func TestOutputIsExactlyOnceThroughFaults(t *testing.T) {
	const fewFaults = 6
	replay := fmt.Sprintf("-seed %d -faults %d -soak %v -only %q", *seed, *count, *soak, *only)
	log.Println("running with", replay) // Unlike the test's own log, this shows after a time-out.
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("replay with: go test -tags services ./test/faults/chaos -v -timeout 0", replay)
		}
	})
	r, blows, score := newRig(t), deck{luck: rand.New(rand.NewPCG(*seed, 0)), dealt: map[string]bool{}}, tally{}
	defer func() { t.Logf("\n%s", score) }()
	quick := *count == 0 && *soak == 0
	fits := func(b blow) bool { return !quick || !b.is(lasting|costly) }
	var soaking *soaker
	if *soak > 0 {
		soaking = r.startSoak(*soak)
		fits = soaking.fits
		defer soaking.judge()
	}
	// A soak puts some blows off, and may by itself make up the count.
	for n, began := 1, time.Now(); n <= *count || time.Since(began) < *soak || *soak > 0 && blows.owes() || quick && n <= fewFaults; n++ {
		soaking.sample()
		b, luck := blows.deal(t, fits), rand.New(rand.NewPCG(*seed, uint64(n)))
		if quick {
			b.longest = min(b.longest, brief)
		}
		length := b.longest
		if !b.is(lasting) {
			length = time.Duration(luck.Float64() * float64(b.longest)).Round(time.Millisecond)
		}
		t.Logf("%s %d: %s, for %v", time.Now().Format(time.TimeOnly), n, b, length)
		score.add(b, r.endure(b, length, luck))
	}
	r.account()
}

// A result is how the job fared under a blow.
type result struct {
	// recovery is the time from the healing to new output in every sink.
	recovery time.Duration
	outcome  string
}

// endure strikes a blow, heals it, and waits until all is well again.
func (r *rig) endure(b blow, length time.Duration, luck *rand.Rand) (res result) {
	r.Helper()
	// One change in four is asked for only once the fault is there.
	late := luck.IntN(4) == 0
	heal, q := r.strike(b, late, luck)
	if r.pass(length); b.is(lasting) {
		r.awaitOutput()
	}
	heal()
	healed := time.Now()
	r.awaitOutput()
	res.recovery = time.Since(healed)
	must(r, r.Ready(r.soon()))
	if q != nil {
		if res.outcome = r.outcome(q); res.outcome == failed && !b.is(spoiling) || res.outcome == refused && !late {
			r.Fatalf("the %s was %s:\n%s", b.change.name, res.outcome, q.said)
		}
	}
	return res
}

// strike tries until the fault finds its victim, and the change still under way.
func (r *rig) strike(b blow, late bool, luck *rand.Rand) (heal func(), q *request) {
	r.Helper()
	for calls := luck.IntN(b.change.requests + 1); ; calls /= 2 {
		s := &scene{rig: r, luck: luck}
		s.job, _ = r.status()
		var err error
		s.leader, err = r.Leader(r.soon())
		must(r, err)
		release, caught := func() {}, true
		if q = nil; b.change.plan != nil && !late {
			q = s.ask(b.change)
			release, caught = s.stall(q, calls)
		}
		if caught {
			heal = b.strike(s)
		}
		if release(); heal == nil {
			if q != nil {
				r.outcome(q)
			}
			r.awaitOutput()
			continue
		}
		if b.change.plan != nil && late {
			q = s.ask(b.change)
		}
		return heal, q
	}
}

// A tally has the results by fault, and by change.
type tally map[string][]result

func (t tally) add(b blow, r result) {
	for _, row := range []string{b.name, "~ during " + cmp.Or(b.change.name, "no change"), "~~ all"} {
		t[row] = append(t[row], r)
	}
}

func (t tally) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\tmedian recovery\tworst\tchanges done\trefused\tfailed")
	for _, row := range slices.Sorted(maps.Keys(t)) {
		var seconds []float64
		outcomes := map[string]int{}
		for _, r := range t[row] {
			seconds = append(seconds, r.recovery.Seconds())
			outcomes[r.outcome]++
		}
		fmt.Fprintf(table, "%s\t%d\t%.1f s\t%.1f s\t%d\t%d\t%d\n", row, len(seconds), median(seconds), slices.Max(seconds), outcomes[done], outcomes[refused], outcomes[failed])
	}
	_ = table.Flush() // It writes to memory.
	return text.String()
}

// median is zero for no values.
func median(values []float64) float64 {
	return append(slices.Sorted(slices.Values(values)), 0)[len(values)/2]
}
