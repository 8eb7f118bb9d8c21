package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/runtime/spool"
)

// Letters is the dead letters that a run had committed at one moment.
type Letters struct {
	store blob.Store
	// files has the lines of those that are not written yet, and nil for the rest.
	files map[string][]byte
}

// WrittenLetters returns the dead letters that are files in a run's own folder.
func WrittenLetters(ctx context.Context, run blob.Store) (*Letters, error) {
	names, err := run.List(ctx, checkpoint.DeadFolder)
	l := &Letters{run, map[string][]byte{}}
	for _, name := range names {
		if path.Ext(name) == ".jsonl" {
			l.files[name] = nil
		}
	}
	return l, err
}

// Letters adds to the written ones those that the checkpoint has yet to deliver,
// which a job that failed or was cancelled never will.
func (s *Snapshot) Letters(ctx context.Context) (*Letters, error) {
	l, err := WrittenLetters(ctx, s.Store)
	for _, p := range s.Manifest.Parcels {
		name := spool.DeadFile(spool.ParcelID(p))
		if _, written := l.files[name]; written || p.Step != spool.DeadStep {
			continue
		}
		for i := 0; i < len(p.Segments) && err == nil; i++ {
			var r *segment.Reader
			if r, err = segment.Open(ctx, s.Store, p.Segments[i]); err == nil {
				err = r.Read(ctx, r.Blocks, func(_ segment.Block, block []byte) error {
					return spool.Records(block, func(line []byte) error { l.files[name] = append(l.files[name], line...); return nil })
				})
			}
		}
	}
	return l, err
}

// Empty reports whether there are none.
func (l *Letters) Empty() bool { return len(l.files) == 0 }

// Each calls f with every letter, a file at a time. It gives the same ones each time.
func (l *Letters) Each(ctx context.Context, f func(spool.StoredLetter) error) (err error) {
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		file := l.files[name]
		written := file == nil
		if written {
			if file, err = l.store.Get(ctx, name, 0, -1); err != nil {
				return err
			}
		}
		n, sound := 0, !written || segment.Sealed(file)
		for line := range bytes.Lines(file) {
			n++
			letter, err := parseLetter(line)
			if err != nil {
				return fmt.Errorf("%s line %d %w", blob.Show(l.store, name), n, err)
			} else if !sound {
				continue // A later line may say more of what is wrong.
			} else if err := f(letter); err != nil {
				return err
			}
		}
		if !sound {
			return fmt.Errorf("%s %w: it fails its checksum; %s", blob.Show(l.store, name), segment.ErrDamaged, mendLetters)
		} else if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

const mendLetters = "put back a copy of the file, or move it out of its folder and read it as plain JSON Lines"

func parseLetter(line []byte) (letter spool.StoredLetter, err error) {
	// A field that a newer version has retyped is an error, but the others are still read.
	switch err = json.Unmarshal(line, &letter); {
	case letter.Version > spool.LetterVersion:
		return letter, fmt.Errorf("is from a newer Tideway: its format is version %d, and this one reads %d", letter.Version, spool.LetterVersion)
	case err != nil || letter.Version < 1:
		return letter, fmt.Errorf("%w: it is no dead letter; %s", segment.ErrDamaged, mendLetters)
	}
	return letter, nil
}
