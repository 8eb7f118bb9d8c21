package state

import (
	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/internal/graph"
)

// A Type is how to store values of a Go type, and how much memory they take.
type Type[V any] struct {
	// These are named, here and in other generic types, since each method of an embedded
	// field is compiled again in every job, for every type.
	Codec *codec.Codec[V]
	Shape *codec.Shape[V]
}

// TypeOf returns V's type, or why V cannot be stored.
func TypeOf[V any]() (Type[V], error) {
	c, err := codec.For[V]()
	return Type[V]{c, codec.ShapeOf[V]()}, err
}

// Keys is a Type of keys, with their hash.
type Keys[K comparable] struct {
	Type[K]
	Hash    func(K) uint64
	HashAll func([]K, []uint64)
}

// KeysOf returns K's type, or why K cannot be a key.
func KeysOf[K comparable]() (Keys[K], error) {
	canonical, err := codec.KeyFor[K]()
	if err != nil {
		return Keys[K]{}, err
	}
	t, err := TypeOf[K]()
	return Keys[K]{t, canonical.Hash, canonical.HashAll}, err
}

// own returns the type of a struct that the engine builds around types that it
// has already checked.
func own[V any]() Type[V] {
	t, err := TypeOf[V]()
	if err != nil {
		panic(err)
	}
	return t
}

func describe[V any](name string, layout graph.Layout, key *codec.Schema, values Type[V]) graph.Table {
	return graph.Table{Name: name, Layout: layout, Key: key, Columns: []graph.Column{{Name: name, Schema: values.Codec.Schema()}}}
}
