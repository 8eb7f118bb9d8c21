package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
)

// A head is all that a direct run commits. It is stored as sealed JSON:
//
//	commits/SERIAL.json  the record, of which the one with the highest serial counts
//	run.json             a copy, which tells a lost record from one that never was
//
// Replacing one file would not do. A write that was given up on can land at any later
// time, even after its process has died, and must then change nothing.
type head struct {
	Version int `json:"version"`
	// Serial rises with each record in a storage, from one run to the next too.
	Serial uint64 `json:"serial"`
	Job    string `json:"job"`
	Run    string `json:"run"`
	// Arguments, Build and From are hashes of those settings.
	Arguments string `json:"arguments"`
	Build     string `json:"build"`
	From      string `json:"from,omitempty"`
	Attempt   uint64 `json:"attempt"`
	// Dropped is a hash of the Build and the Drop that made the newest checkpoint.
	Dropped string           `json:"dropped,omitempty"`
	Kept    []checkpoint.Ref `json:"checkpoints"`
}

const (
	headVersion  = 1
	copyName     = "run.json"
	recordFolder = "commits"
	recordForm   = recordFolder + "/%d.json"
)

// An unreadable is the error of a stored head that only --fresh gets past.
type unreadable struct{ error }

// A ledger is one process's view of the heads in a storage. After a write has failed,
// it must write no more.
type ledger struct {
	store blob.Store
	// serial is the highest that is known to be taken.
	serial uint64
	// ahead is set once no earlier process can have a write under way that would count.
	ahead bool
}

func recordName(serial uint64) string { return fmt.Sprintf(recordForm, serial) }

func (l *ledger) serials(ctx context.Context) (serials []uint64, _ error) {
	names, err := l.store.List(ctx, recordFolder)
	for _, name := range names {
		var serial uint64
		if _, err := fmt.Sscanf(name, recordForm, &serial); err == nil {
			serials = append(serials, serial)
		}
	}
	return serials, err
}

// read returns the head that counts, or a zero one if there never was any. Another
// process may be writing. If the error is an unreadable, the ledger can still write.
func (l *ledger) read(ctx context.Context) (head, error) {
	for {
		tried := l.serial
		serials, err := l.serials(ctx)
		if err != nil {
			return head{}, err
		}
		for _, serial := range serials {
			l.serial = max(l.serial, serial)
		}
		copied, found, err := l.load(ctx, copyName)
		if l.serial = max(l.serial, copied.Serial); err != nil || !found && l.serial == 0 {
			return head{}, err
		}
		h, found, err := l.load(ctx, recordName(l.serial))
		if err != nil || found && h.Serial == l.serial {
			return h, err
		} else if l.serial == tried { // Otherwise a newer one may have just taken its place.
			return head{}, l.damaged(recordName(l.serial))
		}
	}
}

func (l *ledger) load(ctx context.Context, name string) (h head, found bool, _ error) {
	data, err := l.store.Get(ctx, name, 0, -1)
	if errors.Is(err, fs.ErrNotExist) {
		return head{}, false, nil
	} else if err != nil {
		return head{}, false, err
	} else if json.Unmarshal(data, &h) != nil || !segment.Sealed(data) || !filepath.IsLocal(h.Run) {
		return head{}, true, l.damaged(name)
	} else if h.Version > headVersion {
		return head{}, true, unreadable{fmt.Errorf("%s is from a newer Tideway: its format is version %d, and this one reads %d", blob.Show(l.store, name), h.Version, headVersion)}
	}
	return h, true, nil
}

func (l *ledger) damaged(name string) error {
	return unreadable{fmt.Errorf("%s is damaged or missing: put back a copy of it, or pass --fresh to start again", blob.Show(l.store, name))}
}

// write is the commit point. A record is begun only once the one before has landed, so
// whatever earlier processes left under way has at most the next serial, and might
// replace this one's record of that name. So the first write takes two serials.
func (l *ledger) write(ctx context.Context, h head) error {
	if !l.ahead {
		if _, err := l.record(ctx, h); err != nil {
			return err
		}
		l.ahead = true
	}
	data, err := l.record(ctx, h)
	if err != nil {
		return err
	}
	return blob.Persist(ctx, func(ctx context.Context) error {
		err := l.store.Put(ctx, copyName, data)
		if err == nil {
			l.prune(ctx)
		}
		return err
	})
}

func (l *ledger) record(ctx context.Context, h head) ([]byte, error) {
	l.serial++
	h.Version, h.Serial = headVersion, l.serial
	data, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	data = segment.Seal(data)
	return data, blob.Patient(l.store).Put(ctx, recordName(h.Serial), data)
}

// prune deletes the older records. Whatever it fails at, the next write tries again.
func (l *ledger) prune(ctx context.Context) {
	serials, _ := l.serials(ctx)
	for _, serial := range serials {
		if serial < l.serial {
			_ = l.store.Delete(ctx, recordName(serial))
		}
	}
}
