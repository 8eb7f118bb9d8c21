package state

import (
	"context"
	"slices"

	"github.com/tideway/tideway/internal/graph"
)

// An Archive keeps values for ever, in the order of their coming, each linked to an
// earlier one. Its user keeps the newest link of each chain, which is all that a
// key then costs. Values never move or change, so one costs no allocation, is
// logged as it is, and spills without a read, oldest first.
//
// A link means nothing to another task or attempt: the chains are made again on
// restore. In a checkpoint, the logs are runs of values.
type Archive[V any] struct {
	space  *Space
	values Type[V]

	volumes []volume[V]
	len     int64
	// The first spilled volumes are in Badger, and read has the last one asked for.
	spilled int
	read    volume[V]
	block   []byte
	// The values from logFrom up to logged are in the newest log, of logBytes.
	logFrom, logged int64
	logBytes        int
}

// A Link is the number of a value, plus one. Zero is none.
type Link int64

const volumeLen = 256

type volume[V any] struct {
	*volumeData[V]
	at    stored
	bytes int64
}

type volumeData[V any] struct {
	Values [volumeLen]V
	Links  [volumeLen]Link
}

// DescribeArchive describes the table that NewArchive makes.
func DescribeArchive[V any](name string) graph.Table {
	return describe(name, graph.Records, nil, own[V]())
}

// NewArchive returns an empty archive. V must be a Type.
func NewArchive[V any](space *Space) *Archive[V] { return &Archive[V]{space: space, values: own[V]()} }

// Append adds a value to the chain that ends at a link, and moves the link to it.
func (a *Archive[V]) Append(chain *Link, v V) error {
	i := a.len % volumeLen
	if i == 0 {
		if err := a.addVolume(); err != nil {
			return a.space.fail(err)
		}
	}
	last := a.volumes[len(a.volumes)-1]
	a.len++
	last.Values[i], last.Links[i], *chain = v, *chain, Link(a.len)
	return nil
}

func (a *Archive[V]) addVolume() error {
	if n := len(a.volumes); n > 0 {
		full := &a.volumes[n-1]
		full.bytes = int64(volumeLen*(a.values.Shape.Size()+8)) + SampleHeap(full.Values[:], a.values.Shape)
		a.space.add(full.bytes)
	}
	if a.space.over() {
		if err := a.spill(); err != nil {
			return err
		}
	}
	a.volumes = append(a.volumes, volume[V]{volumeData: new(volumeData[V])})
	return nil
}

func (a *Archive[V]) spill() (err error) {
	for target := a.space.used * 7 / 8; a.spilled < len(a.volumes) && (a.space.used > target || a.space.over()); a.spilled++ {
		v := &a.volumes[a.spilled]
		if a.block, err = own[Link]().Codec.AppendAll(a.block[:0], v.Links[:]); err == nil {
			a.block, err = a.values.Codec.AppendAll(a.block, v.Values[:])
		}
		if err == nil {
			v.at, err = a.space.home.shelf.put(a.block)
		}
		if err != nil {
			return err
		}
		a.space.add(-v.bytes)
		v.volumeData = nil
	}
	return a.space.home.shelf.flush()
}

// volume returns one that lasts until the next call.
func (a *Archive[V]) volume(n int64) (_ *volumeData[V], err error) {
	v := a.volumes[n]
	if v.volumeData != nil {
		return v.volumeData, nil
	} else if a.read.at == v.at {
		return a.read.volumeData, nil
	} else if a.read.at = (stored{}); a.read.volumeData == nil {
		a.read.volumeData = new(volumeData[V])
	}
	if a.block, err = a.space.home.shelf.get(a.block, v.at); err != nil {
		return nil, a.space.fail(err)
	}
	rest, err := own[Link]().Codec.DecodeAll(a.block, a.read.Links[:])
	if err == nil {
		_, err = a.values.Codec.DecodeAll(rest, a.read.Values[:])
	}
	a.read.at = v.at
	return a.read.volumeData, a.space.fail(err)
}

// Each calls f with the values of a chain, newest first. They last for the call.
func (a *Archive[V]) Each(chain Link, f func(*V) error) error {
	for chain != 0 {
		n := int64(chain - 1)
		v, err := a.volume(n / volumeLen)
		if err == nil {
			chain, err = v.Links[n%volumeLen], f(&v.Values[n%volumeLen])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Checkpoint logs the new values. When the newest log has been spread over many
// segments, it is written again in one go and, if it is large, never touched after.
func (a *Archive[V]) Checkpoint() error {
	gather := a.space.stale(a.logFrom)
	if gather {
		a.space.drop(a.logFrom)
		a.logged, a.logBytes = a.logFrom, 0
	}
	var block []byte
	for a.logged < a.len {
		v, err := a.volume(a.logged / volumeLen)
		if err != nil {
			return err
		}
		values := v.Values[a.logged%volumeLen:]
		values = values[:min(int64(len(values)), a.len-a.logged)]
		if block, err = a.values.Codec.AppendAll(slices.Grow(block, len(values)), values); err != nil {
			return a.space.fail(err)
		}
		if a.logged += int64(len(values)); len(block) >= blockSize || a.logged == a.len {
			a.space.append(a.logFrom, block)
			a.logBytes, block = a.logBytes+len(block), block[:0]
		}
	}
	if gather && a.logBytes >= a.space.home.SegmentSize() {
		a.logFrom, a.logBytes = a.len, 0
	}
	return nil
}

// Restore calls add with each stored value that could be this task's.
func (a *Archive[V]) Restore(ctx context.Context, add func(*V) error) error {
	return restoreEach(ctx, a.space, a.values, a.space.sharesKeys, add)
}
