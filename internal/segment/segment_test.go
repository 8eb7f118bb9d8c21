package segment

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/tideway/tideway/internal/blob"
)

func build(blocks ...[]byte) *Builder {
	var b Builder
	for tag, block := range blocks {
		b.Add(uint64(tag), block)
	}
	return &b
}

func ignore(Block, []byte) error { return nil }

func TestChosenBlocksComeBackFromStorage(t *testing.T) {
	store, err := blob.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	blocks := [][]byte{[]byte("first"), bytes.Repeat([]byte("skipped"), 20_000), nil, bytes.Repeat([]byte("large"), 1<<20), []byte("last")}
	up := NewUploader(t.Context(), store).Start("segment", build(blocks...))
	if err := up.Wait(); err != nil {
		t.Fatal(err)
	}
	r, err := Open(t.Context(), store, up.File)
	if err != nil {
		t.Fatal(err)
	}
	var got [][]byte
	err = r.Read(t.Context(), slices.Delete(r.Blocks, 1, 2), func(_ Block, data []byte) error { got = append(got, data); return nil })
	if err != nil || !slices.EqualFunc(got, slices.Delete(blocks, 1, 2), bytes.Equal) {
		t.Fatalf("got %d blocks that are not those written: %v", len(got), err)
	}
}

func TestEveryFlippedBitAndEveryCutIsNoticed(t *testing.T) {
	file := build([]byte("one"), []byte("two")).Finish()
	for bit := range 8 * len(file) {
		flipped := slices.Clone(file)
		flipped[bit/8] ^= 1 << (bit % 8)
		for _, damaged := range [][]byte{flipped, file[:bit/8], file[bit/8+1:]} {
			if err := Each(damaged, ignore); !errors.Is(err, ErrDamaged) {
				t.Fatalf("%q gives %v", damaged, err)
			}
		}
	}
}

func FuzzEach(f *testing.F) {
	f.Add(build().Finish())
	f.Add(build([]byte("one"), nil, []byte("three")).Finish())
	f.Fuzz(func(t *testing.T, file []byte) {
		var all []byte
		err := Each(file, func(_ Block, data []byte) error { all = append(all, data...); return nil })
		if err != nil && !errors.Is(err, ErrDamaged) || !bytes.HasPrefix(file, all) {
			t.Fatalf("got %q and %v", all, err)
		}
	})
}
