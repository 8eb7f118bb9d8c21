package state

import (
	"context"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/keygroup"
)

// A Field is a part of a key's state that may outgrow memory: a [List] or a
// [Dict]. A small one lives in the state struct. A large one is cut into chunks,
// which are the entries of a table of their own.
//
// The operator enters a field before it calls user code and leaves it after.
// Only leaving makes or frees chunks, so the zero value works anywhere, and
// overwriting a field with it leaks nothing.
type Field interface {
	// describe reports the chunks' table, or why they cannot be stored.
	describe(name string) (graph.Table, error)
	open(*Space, *Owner) Chunks
	enter(Chunks)
	leave(Chunks)
}

// Chunks is the table behind one field of a step's state.
type Chunks interface {
	Settle() error
	Checkpoint() error
	restore(context.Context) error
}

// An Owner is the key whose state is being handled.
type Owner struct {
	Hash uint64
	// Key returns its encoding.
	Key func() string
}

// A chunkKey carries its owner's group, so that it goes where its owner goes.
type chunkKey struct {
	Owner string
	Group int
	N     int
}

func (k chunkKey) hash() uint64 {
	var n [8]byte
	binary.LittleEndian.PutUint64(n[:], uint64(k.N))
	return keygroup.Within(k.Group, xxh3.HashString(k.Owner)^xxh3.Hash(n[:]))
}

type chunks[E any] struct {
	table *Table[chunkKey, []E]
	owner *Owner
	// The field had the chunks from first up to end when it was entered.
	first, end int
	// tail is what a list had in memory then.
	tail   []E
	spares spares[E]
	// name is where a dict keeps its owner's encoding, which each of its calls needs.
	name *string
}

func describeChunks[E any](name string) (graph.Table, error) {
	values, err := TypeOf[[]E]()
	if err != nil {
		return graph.Table{}, err
	}
	return describe(name, graph.Entries, own[chunkKey]().Codec.Schema(), values), nil
}

func openChunks[E any](space *Space, owner *Owner) *chunks[E] {
	return &chunks[E]{table: newTable(space, Keys[chunkKey]{Type: own[chunkKey](), Hash: chunkKey.hash}, own[[]E]()), owner: owner}
}

func (c *chunks[E]) Settle() error                     { return c.table.Settle() }
func (c *chunks[E]) Checkpoint() error                 { return c.table.Checkpoint() }
func (c *chunks[E]) restore(ctx context.Context) error { return c.table.Restore(ctx, nil) }

func (c *chunks[E]) key(n int) (chunkKey, uint64) {
	k := chunkKey{Group: keygroup.Of(c.owner.Hash), N: n}
	if c.name == nil {
		k.Owner = c.owner.Key()
	} else if k.Owner = *c.name; k.Owner == "" {
		k.Owner = c.owner.Key()
		*c.name = k.Owner
	}
	return k, k.hash()
}

// get returns a chunk, not to be changed. One call may visit more chunks than
// fit in memory, so it settles as it goes; the table keeps any error.
func (c *chunks[E]) get(n int) []E {
	_ = c.Settle()
	if chunk := c.table.Peek(c.key(n)); chunk != nil {
		return *chunk
	}
	return nil
}

func (c *chunks[E]) edit(n int) *[]E {
	_ = c.Settle()
	chunk, _ := c.table.Edit(c.key(n))
	return chunk
}

// keep frees the chunks that the field had, but for those from first up to end.
func (c *chunks[E]) keep(first, end int) {
	for n := c.first; n < c.end; n++ {
		if n == first && end > first {
			n = end - 1
			continue
		}
		_ = c.Settle()
		c.table.Delete(c.key(n))
	}
}

// chunkLen is how many elements make a chunk worth its own entry.
const chunkLen = 128
