package engine

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
	_ "time/tzdata" // The machine may have no zones.

	"github.com/tideway/tideway/stream"
)

// A design is a random job, with what the oracle says that it gives.
type design struct {
	*rand.Rand
	// Times are whole units from origin, and mostly less than length.
	origin, unit, length int64
	size                 int
	live                 bool

	topics  []*topic[rec]
	records int
	nodes   []*node
	// open are the nodes that further steps may read.
	open []*node
	dead []row
}

// A node is a stream of a design.
type node struct {
	name   string
	events []event
	build  func(*building) stream.Stream[rec]
}

// A row is a record as it is compared.
type row struct {
	Step       string
	Weight, At int64
}

// building is one process's copy of the job.
type building struct {
	*stream.Job
	streams map[*node]stream.Stream[rec]
}

func oneOf[V any](r *rand.Rand, values ...V) V { return values[r.IntN(len(values))] }

func (d *design) chance(in int) bool { return d.IntN(in) == 0 }

// duration is up to some part of the input's length.
func (d *design) duration(part int64) int64 { return (1 + d.Int64N(max(1, d.length/part))) * d.unit }

func draw(r *rand.Rand) *design {
	d := &design{Rand: r, length: oneOf[int64](r, 40, 400, 4000), size: oneOf(r, 30, 300, 1500, 4000), live: r.IntN(4) == 0}
	d.unit = int64(oneOf(r, time.Nanosecond, time.Millisecond, time.Hour))
	d.origin = oneOf(r, -d.length/2*d.unit, time.Date(2024, 3, 30, 0, 0, 0, 0, time.UTC).UnixNano())
	for range 1 + d.IntN(2) {
		d.open = append(d.open, d.source(d.live))
	}
	steps := []func(){
		d.aggregate, d.aggregate, d.aggregate, d.aggregate, d.global, d.counted, d.join, d.join, d.join, d.join,
		d.diary, d.diary, d.sequence, d.stateless, d.stateless, d.side, d.chunk,
	}
	for range 1 + d.IntN(5) {
		oneOf(r, steps...)()
	}
	return d
}

// add adds a stream. It is written out, and its records are told their times.
func (d *design) add(name string, events []event, build func(*building) stream.Stream[rec]) *node {
	n := &node{name, events, build}
	d.nodes = append(d.nodes, n)
	return n
}

func (d *design) name(format string, args ...any) string {
	return fmt.Sprint(len(d.nodes), " ", fmt.Sprintf(format, args...))
}

// input favours the newest stream, which makes chains.
func (d *design) input() *node {
	if d.chance(2) {
		return d.open[len(d.open)-1]
	}
	return oneOf(d.Rand, d.open...)
}

func (d *design) build(job *stream.Job, sink func() stream.Sink[row]) {
	job.TolerateDeadLetters(1)
	b := &building{job, map[*node]stream.Stream[rec]{}}
	var rows []stream.Stream[row]
	for _, n := range d.nodes {
		b.streams[n] = stream.FlatMap(n.build(b), func(out *stream.Out[rec], r rec) error {
			if r.At = out.Time().UnixNano(); out.Time().IsZero() {
				r.At = none
			}
			out.Emit(r)
			return nil
		})
		rows = append(rows, stream.Map(b.streams[n], func(r rec) row { return row{n.name, r.weight(), r.At} }))
	}
	stream.Write(rows[len(rows)-1], "last", sink())
	stream.Write(stream.Union(rows[:len(rows)-1]...), "others", sink())
}

func rowsOf(step string, events []event) []row {
	return column(events, func(r rec) row { return row{step, r.weight(), r.At} })
}

func (d *design) source(unbounded bool) *node {
	splits, keys, disorder := make([][]rec, 1+d.IntN(5)), oneOf[int64](d.Rand, 1, 7, 100, 5000), d.duration(10)
	for i := range splits {
		n := d.IntN(2 * d.size / len(splits))
		for k := range n {
			r := made(d.Int64N(keys), d.Int64N(1000))
			r.Split, r.At = i, d.origin+(int64(k)*d.length/int64(n)-d.Int64N(disorder/d.unit))*d.unit
			if d.chance(30) {
				r.At -= d.duration(2)
			}
			splits[i] = append(splits[i], r)
		}
		d.records += n
	}
	at, delay := stream.EventTime(func(r rec) time.Time { return time.Unix(0, r.At) }), int64(-1)
	if unbounded || !d.chance(5) {
		delay = oneOf(d.Rand, 0, disorder/2, disorder)
		at = at.MaxDelay(time.Duration(delay))
	}
	source, name := &topic[rec]{splits: splits, bounded: !unbounded}, d.name("source, delay %d", delay)
	d.topics = append(d.topics, source)
	return d.add(name, stamped(splits, delay), func(b *building) stream.Stream[rec] { return stream.Read(b.Job, name, source, at) })
}

func (d *design) key() func(rec) int64 {
	keys := oneOf[int64](d.Rand, 1, 5, 200)
	if d.chance(2) {
		return func(r rec) int64 { return r.Key }
	}
	return func(r rec) int64 { return r.weight() % keys }
}

type keyed = stream.Keyed[int64, rec]

// keyBy returns what keys a step's input. Its late events either become a stream
// of the design, or dead letters.
func (d *design) keyBy(step string, in *node, key func(rec) int64, late []event) func(*building) keyed {
	if d.chance(2) {
		d.dead = append(d.dead, rowsOf(step, late)...)
		return func(b *building) keyed { return stream.KeyBy(b.streams[in], key) }
	}
	copies := map[*building]keyed{}
	d.add(d.name("late"), late, func(b *building) stream.Stream[rec] {
		copies[b] = stream.KeyBy(b.streams[in], key)
		return copies[b].Late(step)
	})
	return func(b *building) keyed { return copies[b] }
}

func (d *design) windows() (w stream.Windows, _ shape, isSessions bool) {
	size := d.duration(oneOf[int64](d.Rand, 4, 40))
	slide := oneOf(d.Rand, size, size, max(1, size/4), size/3+1, size+d.duration(20))
	switch {
	case d.chance(3):
		return stream.Sessions(time.Duration(size)), sessions(size), true
	case d.unit == int64(time.Hour) && d.chance(2):
		zone, _ := time.LoadLocation("Europe/Copenhagen") // It is linked in.
		size, slide = 1+d.Int64N(3), 1+d.Int64N(3)
		return stream.Sliding(time.Duration(size)*24*time.Hour, time.Duration(slide)*24*time.Hour).In(zone), fixed(days(size, slide, zone)), false
	}
	return stream.Sliding(time.Duration(size), time.Duration(slide)), fixed(sliding(size, slide)), false
}

func (d *design) reducer() (stream.Aggregator[rec, int64], func([]event) int64) {
	var fields []stream.Field[rec, int64]
	picks := d.Perm(len(reducers))[:1+d.IntN(4)]
	for _, i := range picks {
		fields = append(fields, reducers[i].field)
	}
	return stream.Combine(fields...), func(events []event) (digest int64) {
		for _, i := range picks {
			digest = mix(digest, reducers[i].plain(events))
		}
		return digest
	}
}

type result = stream.Result[int64, int64]

func finals(results stream.Stream[result]) stream.Stream[rec] {
	return stream.FilterMap(results, func(r result) (rec, bool) {
		if r.Window != (stream.Window{}) {
			r.Value = mix(mix(r.Window.Start.UnixNano(), r.Window.End.UnixNano()), r.Value)
		}
		return made(r.Key, r.Value), r.Final
	})
}

func (d *design) aggregate() {
	in, key, watched := d.input(), d.key(), d.chance(8)
	w, shape, _ := d.windows()
	agg, plain := d.reducer()
	timely, late := split(in.events, shape.isLate)
	name := d.name("%v of %.2s", w, in.name)
	by := d.keyBy(name, in, key, late)
	n := d.add(name, reduce(timely, key, shape, plain), func(b *building) stream.Stream[rec] {
		results := stream.Aggregate(by(b), name, w, agg)
		if watched {
			results = stream.Updates(results, 5*time.Millisecond)
		}
		return finals(results)
	})
	if !watched && len(n.events) < mostEvents {
		d.open = append(d.open, n)
	}
}

func (d *design) global() {
	in, key := d.input(), d.key()
	agg, plain := d.reducer()
	name := d.name("global of %.2s", in.name)
	d.add(name, reduceAll(in.events, key, plain), func(b *building) stream.Stream[rec] {
		return finals(stream.Aggregate(stream.KeyBy(b.streams[in], key), name, stream.Global(), agg))
	})
}

// mapped adds a stream with f's result for each record of another.
func (d *design) mapped(what string, in *node, f func(rec) rec, build func(*building) stream.Stream[rec]) *node {
	events := slices.Clone(in.events)
	for i, e := range events {
		events[i] = timed(f(e.rec), e.At, e.stamp)
	}
	return d.add(d.name("%s of %.2s", what, in.name), events, build)
}

// untied returns a stream in which records of one key and time are equal, so that
// their order of arrival cannot show.
func (d *design) untied() (*node, func(rec) int64) {
	in, key := d.input(), d.key()
	f := func(r rec) rec { return made(key(r), mix(key(r), r.At)) }
	return d.mapped("map", in, f, func(b *building) stream.Stream[rec] { return stream.Map(b.streams[in], f) }), func(r rec) int64 { return r.Key }
}

func (d *design) counted() {
	in, key := d.untied()
	size := 1 + d.IntN(oneOf(d.Rand, 5, 400))
	slide := oneOf(d.Rand, size, size/3+1, size+2)
	agg, plain := d.reducer()
	timely, late := split(in.events, behind)
	name := d.name("%d records every %d", size, slide)
	by := d.keyBy(name, in, key, late)
	d.add(name, reduceCounted(timely, key, size, slide, plain), func(b *building) stream.Stream[rec] {
		return finals(stream.Aggregate(by(b), name, stream.Counted(size, slide), agg))
	})
}

func (d *design) join() {
	a, b, key, left := d.input(), d.input(), d.key(), d.chance(2)
	w, shape, isSessions := d.windows()
	match, isLate := stream.Match(w), shape.isLate
	join := func(as, bs []event) []event { return joinWithin(as, bs, key, left, shape, isSessions) }
	switch d.IntN(4) {
	case 0:
		match, isLate = stream.Global(), nil
		join = func(as, bs []event) []event { return joinIf(as, bs, key, left, always) }
	case 1:
		lo := d.duration(20)
		lo -= d.duration(20)
		hi := lo + d.duration(20) - d.unit
		match, isLate = stream.Between(time.Duration(lo), time.Duration(hi)), behind
		join = func(as, bs []event) []event {
			return joinIf(as, bs, key, left, func(a, b int64) bool { return a+lo <= b && b <= a+hi })
		}
	}
	as, lateA := split(a.events, func(e event) bool { return isLate != nil && isLate(e) })
	bs, lateB := split(b.events, func(e event) bool { return isLate != nil && isLate(e) })
	events, name := join(as, bs), d.name("join (left %v) of %.2s and %.2s, %v", left, a.name, b.name, match)
	if len(events) > mostEvents {
		d.stateless()
		return
	}
	sides := func(at *building) (keyed, keyed) {
		return stream.KeyBy(at.streams[a], key), stream.KeyBy(at.streams[b], key)
	}
	if isLate != nil && a == b && d.chance(2) {
		by := d.keyBy(name, a, key, slices.Concat(lateA, lateB))
		sides = func(at *building) (keyed, keyed) { both := by(at); return both, both }
	} else if isLate != nil {
		byA, byB := d.keyBy(name, a, key, lateA), d.keyBy(name, b, key, lateB)
		sides = func(at *building) (keyed, keyed) { return byA(at), byB(at) }
	}
	d.open = append(d.open, d.add(name, events, func(at *building) stream.Stream[rec] {
		a, b := sides(at)
		if left {
			return stream.LeftJoin(a, b, name, match, paired)
		}
		return stream.Join(a, b, name, match, func(a, b rec) rec { return paired(a, b, true) })
	}))
}

// A diary is a Process that uses a List, a Dict, timers and expiry.
type diary struct{ period, life, entries int64 }

type pages struct {
	List stream.List[int64]
	Dict stream.Dict[int64, int64]
}

func (d diary) due(at int64) int64    { return (at/d.period + 2) * d.period }
func (d diary) forgets(at int64) bool { return mix(at, 0)%8 == 0 }

func (d diary) record(p *pages, c *stream.Context[int64, rec], r rec) error {
	p.List.Append(r.Val)
	before, _ := p.Dict.Get(r.Val % d.entries)
	if p.Dict.Set(r.Val%d.entries, before+r.Val); r.Val%5 == 0 {
		p.Dict.Delete(r.Val / 5 % d.entries)
	}
	timer := stream.Timer{At: time.Unix(0, d.due(r.At))}
	if c.SetTimer(timer); r.Val%11 == 0 {
		c.StopTimer(timer)
	}
	c.ExpireAfter(time.Duration(d.life))
	return nil
}

func (d diary) timer(p *pages, c *stream.Context[int64, rec], t stream.Timer) error {
	var digest int64
	for v := range p.List.All() {
		digest = mix(digest, v)
	}
	for k, v := range p.Dict.All() {
		digest += mix(k, v)
	}
	if c.Emit(made(c.Key(), mix(digest, int64(p.List.Len()+p.Dict.Len())))); d.forgets(t.At.UnixNano()) {
		p.List.Clear()
	}
	return nil
}

func (d *design) diary() {
	in, key := d.untied()
	spec := diary{d.duration(10), d.duration(oneOf[int64](d.Rand, 1, 10)), oneOf[int64](d.Rand, 3, 50, math.MaxInt32)}
	timely, late := split(in.events, behind)
	name := d.name("diary %v", spec)
	by := d.keyBy(name, in, key, late)
	d.open = append(d.open, d.add(name, diaries(timely, key, spec), func(b *building) stream.Stream[rec] {
		return stream.Process(by(b).InOrder(), name, spec.record, spec.timer)
	}))
}

// sequence depends on the order of each split's records of one key.
func (d *design) sequence() {
	in, name := d.nodes[0], d.name("sequence")
	key := func(r rec) int64 { return r.Key*8 + int64(r.Split) }
	d.open = append(d.open, d.add(name, running(in.events, key), func(b *building) stream.Stream[rec] {
		return stream.Process(stream.KeyBy(b.streams[in], key), name, func(digest *int64, c *stream.Context[int64, rec], r rec) error {
			*digest = mix(*digest, r.weight())
			c.Emit(made(r.Key, *digest))
			return nil
		}, nil)
	}))
}

func (d *design) stateless() {
	in, other, name := d.input(), d.input(), d.name("async")
	n := d.mapped("copy", in, itself, nil)
	switch d.IntN(4) {
	case 0:
		n.name, n.events = d.name("union of %.2s and %.2s", in.name, other.name), slices.Concat(in.events, other.events)
		n.build = func(b *building) stream.Stream[rec] { return stream.Union(b.streams[in], b.streams[other]) }
	case 1:
		n.build = func(b *building) stream.Stream[rec] { return b.streams[in].Rebalance() }
	case 2:
		n.events, _ = split(in.events, func(e event) bool { return e.weight()%3 == 0 })
		n.build = func(b *building) stream.Stream[rec] {
			return stream.Route(b.streams[in], func(r rec) int64 { return r.weight() % 3 }).To(1, 2)
		}
	default:
		cfg := stream.AsyncConfig{InFlight: oneOf(d.Rand, 2, 64), Unordered: d.chance(2)}
		n.name += " by async"
		n.build = func(b *building) stream.Stream[rec] {
			return stream.Async(b.streams[in], name, cfg, func(_ context.Context, r rec) (rec, error) { return r, nil })
		}
	}
	d.open = append(d.open, n)
}

// side mixes the sum of a source of its own into each record.
func (d *design) side() {
	in, rates := d.input(), d.source(false)
	name, total := d.name("rates"), sum(column(rates.events, rec.weight))
	with := func(r rec, total int64) rec { return made(r.Key, mix(r.Val, total)) }
	d.open = append(d.open, d.mapped("side", in, func(r rec) rec { return with(r, total) }, func(b *building) stream.Stream[rec] {
		side := stream.Broadcast(b.streams[rates], name, func(total *int64, r rec) error { *total += r.weight(); return nil })
		return stream.FlatMap(b.streams[in].Using(side), func(out *stream.Out[rec], r rec) error {
			out.Emit(with(r, *side.Get(out)))
			return nil
		})
	}))
}

// chunk cuts a stream up and counts it again, as times in chunks depend on speed.
func (d *design) chunk() {
	in, size := d.input(), 1+d.IntN(100)
	name, key := d.name("chunk of %.2s", in.name), func(rec) int64 { return 0 }
	d.add(name, reduceAll(in.events, key, func(es []event) int64 { return sum(column(es, val)) }), func(b *building) stream.Stream[rec] {
		chunks := stream.KeyBy(stream.Chunk(b.streams[in], name, size, time.Hour), func([]rec) int64 { return 0 })
		return finals(stream.Aggregate(chunks, name+" sum", stream.Global(), stream.Sum(func(chunk []rec) (total int64) {
			for _, r := range chunk {
				total += r.Val
			}
			return total
		})))
	})
}
