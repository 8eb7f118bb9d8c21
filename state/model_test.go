package state

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/keygroup"
	"github.com/tideway/tideway/internal/segment"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A world is one step's state, of kind S, in all its tasks. A test does the same to
// it and to a plain model, while the world is checkpointed, restored and rescaled.
type world[S interface{ Checkpoint() error }] struct {
	*testing.T
	*rand.Rand
	keys   Keys[int]
	tables []graph.Table
	// open makes and restores a task's state.
	open func(*Home) (S, error)

	store   blob.Store
	disk    *Disk
	attempt uint64
	homes   []*Home
	tasks   []S
	spilled bool
}

const modelStep = "step"

// explore runs a test in a few worlds. In some, keys crowd into few groups and share
// hashes, so that pages split and ranks collide.
func explore[S interface{ Checkpoint() error }](t *testing.T, test func(*world[S])) {
	t.Parallel()
	seeds := 4
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			keys, err := KeysOf[int]()
			must(t, err)
			if plain := keys.Hash; seed%2 == 1 {
				keys.Hash = func(key int) uint64 { return keygroup.Within(key%3*500, plain(key/12)) }
				keys.HashAll = func(all []int, hashes []uint64) {
					for i, key := range all {
						hashes[i] = keys.Hash(key)
					}
				}
			}
			store, err := blob.Open(t.TempDir())
			must(t, err)
			w := &world[S]{T: t, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), keys: keys, store: store, disk: NewDisk(t.TempDir())}
			defer func() { must(t, w.disk.Close()) }()
			if test(w); !w.spilled {
				t.Error("nothing was spilled")
			}
		})
	}
}

// of returns the state that owns a key, and the key's hash.
func (w *world[S]) of(key int) (S, uint64) {
	hash := w.keys.Hash(key)
	return w.tasks[keygroup.Owner(hash, len(w.tasks))], hash
}

func (w *world[S]) start(origin *Origin) {
	w.attempt++
	budget, n := NewBudget([]int64{24 << 10, 150 << 10, 1 << 30}[(w.attempt-1)%3]), 1+w.IntN(3)
	w.homes, w.tasks = nil, nil
	for i := range n {
		home := NewHome(Config{
			Budget: budget, Disk: w.disk, Uploader: segment.NewUploader(w.Context(), w.store), Origin: origin,
			Index: i, Parallelism: n, Attempt: w.attempt,
		})
		task, err := w.open(home)
		must(w, err)
		w.homes, w.tasks = append(w.homes, home), append(w.tasks, task)
	}
}

// live calls epoch between checkpoints, and now and then starts again from one.
func (w *world[S]) live(epoch func()) {
	w.start(nil)
	for range 16 {
		epoch()
		m := &checkpoint.Manifest{Graph: graph.Graph{Steps: []graph.Step{{Name: modelStep, Tables: w.tables}}}}
		for i, home := range w.homes {
			err := w.tasks[i].Checkpoint()
			state, uploads := home.Cut()
			for _, up := range uploads {
				err = errors.Join(err, up.Wait())
			}
			must(w, err)
			_, spilled := home.Bytes()
			m.State, w.spilled = append(m.State, state), w.spilled || spilled > 0
		}
		if w.IntN(3) == 0 {
			w.start(&Origin{Manifest: m, Store: w.store})
		}
	}
	epoch()
}
