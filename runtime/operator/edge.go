package operator

import (
	"fmt"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/spool"
	"github.com/tideway/tideway/shuffle"
	"github.com/tideway/tideway/state"
)

// A Keying is how a step finds its records' keys.
type Keying[K comparable, T any] struct {
	Step string
	Key  func(T) K
	Keys state.Keys[K]
}

// A keyer finds the keys and hashes of a batch.
type keyer[K comparable, T any] struct {
	mapper[T, K]
	hashAll func([]K, []uint64)
	hashes  []uint64
	limit   codec.Limit[K]
	short   selection[T]
}

// maxKey is the most bytes that the strings of a key may take together.
const maxKey = 1 << 20

func newKeyer[K comparable, T any](t *runtime.Task, k Keying[K, T]) *keyer[K, T] {
	return &keyer[K, T]{task: t, step: k.Step, f: k.Key, hashAll: k.Keys.HashAll, limit: codec.Stored[K]("its key", maxKey)}
}

func (k *keyer[K, T]) keys(b *shuffle.Batch[T]) (*shuffle.Batch[T], []K, []uint64, error) {
	b, keys, err := k.apply(b)
	if err == nil && k.limit.CheckAll(keys) != nil {
		b, err = sift(k.task, k.step, b, &k.short, keys, k.limit)
		keys = shuffle.Gather(keys[:0], keys, k.short.picks)
	}
	k.hashes = resized(k.hashes, len(keys))
	k.hashAll(keys, k.hashes)
	return b, keys, k.hashes, err
}

// owned is keys for a batch that has been shuffled, all of whose keys must be this task's.
func (k *keyer[K, T]) owned(b *shuffle.Batch[T]) (*shuffle.Batch[T], []K, []uint64, error) {
	b, keys, hashes, err := k.keys(b)
	if err == nil && !k.task.State.Owns(hashes) {
		err = fmt.Errorf("%s: %w", k.step, state.ErrForeignKey)
	}
	return b, keys, hashes, err
}

// sift makes a dead letter of each record whose value is past a limit, and returns the rest.
func sift[T, V any](t *runtime.Task, step string, b *shuffle.Batch[T], rest *selection[T], values []V, limit codec.Limit[V]) (_ *shuffle.Batch[T], err error) {
	rest.picks = rest.picks[:0]
	for i := 0; i < len(values) && err == nil; i++ {
		if err = limit.CheckAll(values[i : i+1]); err == nil {
			rest.picks = append(rest.picks, int32(i))
		} else {
			err = reject(t, step, b, i, err)
		}
	}
	return rest.of(b), err
}

func keyOrigin[K comparable](key K) string { return fmt.Sprintf("key %.200s", runtime.Text(key)) }

// blame names the step and the key at which code that changes state panicked.
func blame[K comparable](step string, key K, err error) error {
	return fmt.Errorf("%s: %s: %w", step, keyOrigin(key), err)
}

// An exchange is the sending end of an edge.
type exchange[T any] struct {
	sender *shuffle.Sender[T]
	deal   func(*shuffle.Batch[T]) error

	task  *runtime.Task
	step  string
	limit codec.Limit[T]
	fit   selection[T]
}

func newExchange[T any](t *runtime.Task, step string, edge *runtime.Edge, wire *shuffle.Wire[T]) *exchange[T] {
	x := &exchange[T]{sender: shuffle.NewSender(t.Outlet(edge), wire), task: t, step: step, limit: codec.Stored[T]("it", spool.MaxRecord)}
	x.sender.Refuse = func(v *T, err error) error { return t.Dead(step, "", err, runtime.Text(*v)) }
	t.Add(x)
	return x
}

func (x *exchange[T]) Restore() error        { return nil }
func (x *exchange[T]) Flush() error          { return x.sender.Flush() }
func (x *exchange[T]) Advance(w int64) error { return x.sender.Outlet.Advance(w) }

// Push holds records to the limits wherever they go, so that placement decides nothing.
func (x *exchange[T]) Push(b *shuffle.Batch[T]) error {
	if x.limit.CheckAll(b.Items) == nil {
		x.sender.Weigh(b)
		return x.deal(b)
	}
	b, err := sift(x.task, x.step, b, &x.fit, b.Items, x.limit)
	// Together they may be too large for one message, so each is weighed by itself.
	pick := selection[T]{picks: make([]int32, 1)}
	for i := 0; i < b.Len() && err == nil; i++ {
		pick.picks[0] = int32(i)
		single := pick.of(b)
		x.sender.Weigh(single)
		err = x.deal(single)
	}
	return err
}

func (x *exchange[T]) Checkpoint(ack *runtime.Ack) error {
	err := x.Flush()
	x.sender.Outlet.Barrier(ack.Value())
	return err
}

// counting is 0, 1, 2 and so on, as far as anyone has asked.
type counting []int32

func (c *counting) upTo(n int) []int32 {
	for len(*c) < n {
		*c = append(*c, int32(len(*c)))
	}
	return (*c)[:n]
}

// Send opens an edge that does not go by key.
func Send[T any](t *runtime.Task, step string, edge *runtime.Edge, wire *shuffle.Wire[T]) runtime.Output[T] {
	x := newExchange(t, step, edge, wire)
	var all counting
	turn := t.Index
	x.deal = func(b *shuffle.Batch[T]) (err error) {
		picks, n := all.upTo(b.Len()), x.sender.Outlet.Len()
		for i := 0; i < n && len(picks) > 0 && err == nil; i++ {
			if edge.Route == graph.Broadcast {
				err = x.sender.Add(i, b, picks)
				continue
			}
			turn = (turn + 1) % n
			share := max(1, len(picks)/(n-i))
			err = x.sender.Add(turn, b, picks[:share])
			picks = picks[share:]
		}
		return err
	}
	return x
}

// SendByKey opens an edge that takes each record to the owner of its key.
func SendByKey[K comparable, T any](t *runtime.Task, k Keying[K, T], edge *runtime.Edge, wire *shuffle.Wire[T]) runtime.Output[T] {
	x, keyer := newExchange(t, k.Step, edge, wire), newKeyer(t, k)
	picks := make([][]int32, x.sender.Outlet.Len())
	x.deal = func(b *shuffle.Batch[T]) error {
		b, _, hashes, err := keyer.keys(b)
		for i, hash := range hashes {
			to := keygroup.Owner(hash, len(picks))
			picks[to] = append(picks[to], int32(i))
		}
		for to := 0; to < len(picks) && err == nil; to++ {
			err = x.sender.Add(to, b, picks[to])
			picks[to] = picks[to][:0]
		}
		return err
	}
	return x
}

// Receive returns what hands an edge's batches to a step.
func Receive[T any](t *runtime.Task, wire *shuffle.Wire[T], out runtime.Output[T]) func(*shuffle.Message) error {
	take := func(b *shuffle.Batch[T]) error {
		t.Took(b.Len())
		return push(out, b)
	}
	return func(m *shuffle.Message) error { return wire.Receive(m, take) }
}
