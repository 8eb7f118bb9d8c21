package state

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

// FuzzTableLog holds that a log which restores leaves what another reader finds in it.
func FuzzTableLog(f *testing.F) {
	keys, err := KeysOf[int]()
	must(f, err)
	f.Add([]byte("\xc3\x01\xa1a\xc3\xcd\x01\x00\xa0\xc2\x01\xc2\x05\xc3\x01\xa1b"))
	f.Add([]byte("\xc3\x01\xdb\xff\xff\xff\xff"))
	f.Add([]byte("\xc0\x01"))
	f.Fuzz(func(t *testing.T, block []byte) {
		table := newTable(NewHome(Config{Budget: NewBudget(1 << 30), Parallelism: 1}).Space(modelStep, "table"), keys, own[string]())
		var err error
		for rest := block; len(rest) > 0; {
			if rest, err = table.restoreEntry(rest, new(int), own[string]().Codec, nil); err != nil {
				return
			}
		}
		want, r := map[int]string{}, bytes.NewReader(block)
		for d := msgpack.NewDecoder(r); r.Len() > 0; {
			var live bool
			var key int
			must(t, d.DecodeMulti(&live, &key))
			if delete(want, key); live {
				want[key], err = d.DecodeString()
				must(t, err)
			}
		}
		for key, value := range want {
			if got := table.Peek(key, keys.Hash(key)); got == nil || *got != value {
				t.Fatalf("key %d has lost %q", key, value)
			}
		}
		if table.Len() != len(want) {
			t.Fatalf("it has %d keys, want %d", table.Len(), len(want))
		}
	})
}

// FuzzPages holds that each key's newest entry is found again, however entries fall into
// pages and layers. Two bytes are a key and its size, or zero for a dead one; a size of
// one ends the layer. Four keys share each rank.
func FuzzPages(f *testing.F) {
	disk := NewDisk(f.TempDir())
	f.Cleanup(func() { must(f, disk.Close()) })
	f.Add([]byte("a\xffb\xffc\x02z\xff.\x01a\x00\x00\x09.\x01z\x05"))
	f.Fuzz(func(t *testing.T, script []byte) {
		p := pager{space: NewHome(Config{Budget: NewBudget(1 << 30), Disk: disk, Parallelism: 1}).Space(modelStep, "table")}
		rankOf := func(key byte) uint32 { return uint32(key/4) * uint32(key/4) << 22 }
		var all layers
		var want [128]int
		fresh := map[byte]bool{}
		for script = append(slices.Clip(script[:len(script)&^1]), 0, 1); len(script) > 0; script = script[2:] {
			if key := script[0] & 127; script[1] != 1 {
				want[key], fresh[key] = int(script[1])<<6, true
				continue
			}
			var b pageBuilder
			for _, key := range slices.Sorted(maps.Keys(fresh)) {
				b.entries = append(append(b.entries, markDead+byte(min(want[key], 1)), key), make([]byte, want[key])...)
				b.end(rankOf(key))
			}
			var err error
			all, err = p.add(all, b.page)
			must(t, errors.Join(err, p.space.home.shelf.flush()))
			clear(fresh)
		}
		for key := range byte(len(want)) {
			if value, err := p.find(all, rankOf(key), []byte{key}); err != nil || len(value) != want[key] {
				t.Fatalf("key %d has %d bytes (%v), want %d", key, len(value), err, want[key])
			}
		}
	})
}

// Pages are parsed on trust, so a bit that flips on the disk must never reach them.
func TestABitFlippedInBadgerIsNoticed(t *testing.T) {
	dir := t.TempDir()
	s := shelf{disk: NewDisk(dir)}
	defer func() { must(t, s.disk.Close()) }()
	at, err := s.put(bytes.Repeat([]byte("spilled "), 1000))
	must(t, err)
	must(t, s.flush())
	logs, err := filepath.Glob(filepath.Join(dir, "*.vlog"))
	must(t, err)
	file, err := os.OpenFile(logs[0], os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("S"), 4000)
	must(t, err)
	if _, err := s.get(nil, at); err == nil || !strings.Contains(err.Error(), dir+" is damaged") {
		t.Errorf("got %v", err)
	}
}
