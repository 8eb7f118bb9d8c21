package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/stream/driver"
)

// markerName is the file that says which run writes to a folder: the run's ID
// on one line, and its job's name on the next.
const markerName = "_tideway-run"

// claiming keeps one sink's sweep from the marker that another is writing.
var claiming sync.Mutex

// A claim keeps two runs from mixing their output in one folder. A run that
// has written nothing loses the folder to the next, so a false start needs no
// cleaning up.
type claim struct {
	store blob.Outlet
	shown string
	run   atomic.Pointer[string] // known only in the process that took the claim
}

// owner returns "" if no run has claimed the folder.
func (c *claim) owner(ctx context.Context) (run, job string, err error) {
	marker, err := c.store.Get(ctx, markerName, 0, 4<<10)
	if errors.Is(err, fs.ErrNotExist) {
		return "", "", nil
	}
	run, job, _ = strings.Cut(strings.TrimSpace(string(marker)), "\n")
	return run, job, err
}

func (c *claim) take(ctx context.Context, run driver.Run) error {
	claiming.Lock()
	defer claiming.Unlock()
	foreign, err := c.foreignOutput(ctx, append([]string{run.ID}, run.Earlier...))
	if foreign != "" {
		return driver.Fatal(fmt.Errorf("output %s already holds another run's files, such as %s; empty it, or name another folder", c.shown, foreign))
	}
	if err == nil {
		// Written every time, to prove that the folder takes writes.
		err = c.store.Put(ctx, markerName, []byte(run.ID+"\n"+run.Job+"\n"))
	}
	if err != nil {
		return fmt.Errorf("cannot write to output %s: %w", c.shown, err)
	}
	c.run.Store(&run.ID)
	return c.store.Sweep(ctx)
}

// foreignOutput names a file that none of our runs wrote, if there is one.
func (c *claim) foreignOutput(ctx context.Context, ours []string) (string, error) {
	owner, _, err := c.owner(ctx)
	if err != nil || slices.Contains(ours, owner) {
		return "", err
	}
	names, err := c.store.List(ctx, "")
	for _, name := range names {
		// Should someone have removed the marker, a parcel's ID still names its run.
		base := path.Base(name)
		mine := owner == "" && slices.ContainsFunc(ours, func(id string) bool { return strings.Contains(base, id) })
		if strings.HasPrefix(base, partPrefix) && !mine && glob(nil).matches(strings.Split(name, "/"), false) {
			return name, nil
		}
	}
	return "", err
}

// check fails if another run has taken the folder since this one did.
func (c *claim) check(ctx context.Context) error {
	run := c.run.Load()
	if run == nil {
		return nil
	}
	owner, job, err := c.owner(ctx)
	if err == nil && owner != "" && owner != *run {
		return driver.Fatal(fmt.Errorf("another run, of job %q, has started writing to %s; give each its own folder", job, c.shown))
	}
	return err
}
