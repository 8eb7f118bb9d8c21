package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
)

// KeyedType is how to store a struct S per key, with its List and Dict fields.
type KeyedType[K comparable, S any] struct {
	Keys   Keys[K]
	Values Type[S]
	// Tables describes the struct's table, then each field's.
	Tables []graph.Table
	fields []codec.Field[S, Field]
}

const keyedTable = "state"

// KeyedTypeOf returns S's type, or why S cannot be state.
func KeyedTypeOf[S any, K comparable](keys Keys[K]) (KeyedType[K, S], error) {
	values, err := TypeOf[S]()
	fields, fieldsErr := codec.Fields[S, Field]()
	if err := errors.Join(err, fieldsErr); err != nil {
		return KeyedType[K, S]{}, err
	}
	t := KeyedType[K, S]{keys, values, []graph.Table{describeTable(keyedTable, keys, values)}, fields}
	for _, f := range fields {
		table, err := f.Of(new(S)).describe(keyedTable + "." + f.Name)
		if err != nil {
			return t, fmt.Errorf("field %s: %w", f.Name, err)
		}
		table.Field = true
		t.Tables = append(t.Tables, table)
	}
	return t, nil
}

// Keyed is a table of structs, and the chunks of their fields.
type Keyed[K comparable, S any] struct {
	Table  *Table[K, S]
	fields []codec.Field[S, Field]
	chunks []Chunks

	owner   Owner
	key     K
	encoded string
}

// NewKeyed returns empty state for a step.
func NewKeyed[K comparable, S any](home *Home, step string, t KeyedType[K, S]) *Keyed[K, S] {
	k := &Keyed[K, S]{Table: newTable(home.Space(step, keyedTable), t.Keys, t.Values), fields: t.fields}
	k.owner.Key = func() string {
		if k.encoded == "" {
			b, _ := t.Keys.Codec.Append(k.Table.keyBytes[:0], &k.key) // No key can fail to encode.
			k.Table.keyBytes, k.encoded = b, string(b)
		}
		return k.encoded
	}
	for i, f := range t.fields {
		k.chunks = append(k.chunks, f.Of(new(S)).open(home.Space(step, t.Tables[i+1].Name), &k.owner))
	}
	return k
}

// HasFields reports whether Enter and Leave are needed.
func (k *Keyed[K, S]) HasFields() bool { return len(k.fields) > 0 }

// Enter readies a key's fields for use.
func (k *Keyed[K, S]) Enter(key K, hash uint64, s *S) {
	k.key, k.owner.Hash, k.encoded = key, hash, ""
	for i, f := range k.fields {
		f.Of(s).enter(k.chunks[i])
	}
}

// Leave stores what was done to the fields since Enter.
func (k *Keyed[K, S]) Leave(s *S) {
	for i, f := range k.fields {
		f.Of(s).leave(k.chunks[i])
	}
}

// Settle is as for a Table.
func (k *Keyed[K, S]) Settle() error { return k.each(k.Table.Settle(), Chunks.Settle) }

// Checkpoint logs what changed since the last one.
func (k *Keyed[K, S]) Checkpoint() error { return k.each(k.Table.Checkpoint(), Chunks.Checkpoint) }

// Restore loads this task's keys from the origin.
func (k *Keyed[K, S]) Restore(ctx context.Context) error {
	return k.each(k.Table.Restore(ctx, nil), func(c Chunks) error { return c.restore(ctx) })
}

func (k *Keyed[K, S]) each(err error, f func(Chunks) error) error {
	for _, c := range k.chunks {
		err = cmp.Or(err, f(c))
	}
	return err
}
