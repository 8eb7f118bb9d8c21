package operator

import (
	"cmp"
	"errors"
	"math"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/report"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/watermark"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A Joining pairs each record, as it comes, with those that the other side has kept.
type Joining[K comparable, A, B, O any] struct {
	A       Keying[K, A]
	B       Keying[K, B]
	Pairing *Pairing[A, B, O]
	// If Ranged, a and b match if a+Lo <= b <= a+Hi, and late records have been taken
	// out. Otherwise all match, for ever.
	Ranged bool
	Lo, Hi int64
}

const leftTable, rightTable = "left", "right"

// terms keeps an A until it is sure that no more of its Bs will come. A left join then
// looks for those that did.
func (j *Joining[K, A, B, O]) terms() (a, b state.Terms) {
	if !j.Ranged {
		return a, b
	}
	a = state.Terms{Keep: max(j.Hi, 0) + 1, Range: j.Hi - j.Lo + 1}
	if b = (state.Terms{Keep: max(-j.Lo, 0) + 1, Range: a.Range}); j.Pairing.Left {
		b.Keep += a.Keep
	}
	return a, b
}

// Tables describes the step's state.
func (j *Joining[K, A, B, O]) Tables() []graph.Table {
	a, b := j.terms()
	return []graph.Table{state.DescribeArchive[K, A](leftTable, j.A.Keys, a), state.DescribeArchive[K, B](rightTable, j.B.Keys, b)}
}

// In a keptJoin, a record meets the other side's records in memory at once. Those in Badger
// it meets in a sweep of many records, which the watermark waits for. Both sides are swept
// before either spills, so each pair is made once.
type keptJoin[K comparable, A, B, O any] struct {
	spec    *Joining[K, A, B, O]
	out     Out[O]
	a       joinSide[K, A, B]
	b       joinSide[K, B, A]
	unswept gathering
	// lonely has the As of a left join that met no B as they came. A restore makes it again.
	lonely *state.Queue[lonely[K, A]]
	due    []state.Timed[lonely[K, A]]
	hashes []uint64
	none   B
	// input is the newest watermark, and passed the one that has been acted on.
	input, passed int64
}

type lonely[K comparable, A any] struct {
	Key K
	Val A
}

// Join opens a Joining. Its watermark may go to either input.
func Join[K comparable, A, B, O any](t *runtime.Task, spec *Joining[K, A, B, O], out runtime.Output[O]) (runtime.Output[A], runtime.Output[B]) {
	step := spec.Pairing.Step
	j := &keptJoin[K, A, B, O]{
		spec: spec, out: Out[O]{task: t, next: out}, input: watermark.Start, passed: t.Restored(step),
		lonely: state.NewQueue[lonely[K, A]](t.State.Space(step, "lonely queue")),
	}
	termsA, termsB := spec.terms()
	left := state.NewArchive[K, A](t.State.Space(step, leftTable), spec.A.Keys, termsA)
	right := state.NewArchive[K, B](t.State.Space(step, rightTable), spec.B.Keys, termsB)
	j.a = joinSide[K, A, B]{join: j, keyer: newKeyer(t, spec.A), reach: reach{spec.Ranged, spec.Lo, spec.Hi}, own: left, other: right}
	j.b = joinSide[K, B, A]{join: j, keyer: newKeyer(t, spec.B), reach: reach{spec.Ranged, -spec.Hi, -spec.Lo}, own: right, other: left}
	j.a.meet = func(b *state.Record[K, B]) error { j.a.matched = true; return j.pair(&j.a.current, b) }
	j.b.meet = func(a *state.Record[K, A]) error { return j.pair(a, &j.b.current) }
	if spec.Pairing.Left {
		j.a.alone = func() { j.await(&j.a.current) }
	}
	t.Add(j)
	return &j.a, &j.b
}

func (j *keptJoin[K, A, B, O]) pair(a *state.Record[K, A], b *state.Record[K, B]) error {
	return j.spec.Pairing.emit(&j.out, &a.Val, &b.Val, true, max(a.At, b.At), max(a.Stamp, b.Stamp))
}

func (j *keptJoin[K, A, B, O]) await(a *state.Record[K, A]) {
	j.lonely.Push(a.At, lonely[K, A]{a.Key, a.Val})
}

func (j *keptJoin[K, A, B, O]) Restore() error {
	j.a.own.Advance(j.passed)
	j.b.own.Advance(j.passed)
	ctx := j.out.task.Ctx
	if err := j.b.own.Restore(ctx, func(*state.Record[K, B]) error { return nil }); err != nil {
		return err
	}
	return j.a.own.Restore(ctx, func(a *state.Record[K, A]) error {
		if !j.spec.Pairing.Left || j.passed == watermark.End {
			return nil
		}
		j.await(a)
		return j.lonely.Settle()
	})
}

// settle passes the output on, sweeps if that is due, and spills if it must.
func (j *keptJoin[K, A, B, O]) settle(unswept int) error {
	left, right := j.a.own, j.b.own
	enough, over := j.unswept.add(unswept, 0), cmp.Or(left.Over(), right.Over())
	if err := cmp.Or(j.out.flush(), j.lonely.Settle()); err != nil || !enough && !over {
		return err
	} else if err := j.catchUp(); err != nil || !over {
		return err
	} else if err := cmp.Or(left.Tidy(), right.Tidy()); err != nil || !left.Crowded() && !right.Crowded() {
		return err
	}
	return cmp.Or(left.Spill(), right.Spill())
}

// catchUp sweeps, and then acts on the watermark that waited for that.
func (j *keptJoin[K, A, B, O]) catchUp() error {
	if err := j.unswept.drain(func() error { return cmp.Or(j.a.sweep(), j.b.sweep()) }); err != nil {
		return err
	}
	return j.Advance(j.input)
}

func (j *keptJoin[K, A, B, O]) Advance(w int64) error {
	if j.input = w; j.unswept.records > 0 {
		return nil
	}
	j.passed = max(j.passed, w)
	// An A with no match leaves as it expires, at its own time, so the watermark trails.
	if terms, _ := j.spec.terms(); j.spec.Pairing.Left && w != watermark.End {
		w = max(terms.KeptFrom(w), watermark.Start+1) - 1
	}
	if err := cmp.Or(j.release(w), j.out.flush(), j.lonely.Settle()); err != nil {
		return err
	}
	j.a.own.Advance(j.passed)
	j.b.own.Advance(j.passed)
	return j.out.next.Advance(w)
}

var errMatched = errors.New("it has a match")

// release emits the lonely As up to a time, unless they have found a B since they came.
func (j *keptJoin[K, A, B, O]) release(until int64) (err error) {
	right, found := j.b.own, func(*state.Record[K, B]) error { return errMatched }
	for until != watermark.Start && j.lonely.Next() <= until && j.lonely.Next() != watermark.End {
		paged := right.PagedFrom(math.MinInt64)
		if j.due, err = j.lonely.Pop(roomToSort(j.due, paged), until); err != nil {
			return err
		}
		j.hashes = resized(j.hashes, len(j.due))
		for i := range j.due {
			j.hashes[i] = j.spec.A.Keys.Hash(j.due[i].Val.Key)
		}
		for _, i := range j.unswept.order(j.hashes, paged) {
			a, at := &j.due[i].Val, j.due[i].At
			from, to := j.a.reach.of(at)
			if err = right.Recent(a.Key, j.hashes[i], from, to, found); err == nil {
				err = right.Spilled(a.Key, j.hashes[i], from, to, found)
			}
			if err == nil {
				err = j.spec.Pairing.emit(&j.out, &a.Val, &j.none, false, at, shuffle.NoTime)
			}
			if err != nil && !errors.Is(err, errMatched) {
				return err
			}
		}
		clear(j.due)
		if err := cmp.Or(j.out.flush(), j.out.task.Ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (j *keptJoin[K, A, B, O]) Flush() error {
	if j.unswept.due(j.out.task) {
		return j.catchUp()
	}
	return nil
}

func (j *keptJoin[K, A, B, O]) Checkpoint(ack *runtime.Ack) error {
	if err := j.catchUp(); err != nil {
		return err
	}
	ack.Watermarks[j.spec.Pairing.Step] = j.passed
	return cmp.Or(j.a.own.Checkpoint(), j.b.own.Checkpoint())
}

func (j *keptJoin[K, A, B, O]) Report(r *report.Task) {
	j.a.hot.report(r)
	j.b.hot.report(r)
}
