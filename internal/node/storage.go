package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/tideway/tideway/internal/blob"
)

// What a cluster's storage holds.
const (
	marker = "cluster"
	// Binaries has job binaries by SHA-256, Runs a folder for each run, and
	// Savepoints those for which the user named no place.
	Binaries   = "binaries"
	Runs       = "runs"
	Savepoints = "savepoints"
)

// BinaryFile names a job binary in the cluster's storage.
func BinaryFile(sha256 string) string { return path.Join(Binaries, sha256) }

// Mark notes in storage which cluster it belongs to.
func Mark(ctx context.Context, storage blob.Store, cluster string) error {
	return blob.Patient(storage).Put(ctx, marker, []byte(cluster+"\n"))
}

// Owner returns the cluster that storage belongs to, or "" if it has no marker. It
// waits out any outage, so that a node which starts during one does not exit.
func Owner(ctx context.Context, storage blob.Store) (string, error) {
	for {
		switch id, err := blob.Patient(storage).Get(ctx, marker, 0, 64); {
		case err == nil || errors.Is(err, fs.ErrNotExist):
			return strings.TrimSpace(string(id)), nil
		case ctx.Err() != nil || blob.Lasting(err):
			return "", fmt.Errorf("cannot read the cluster's storage %s: %w", blob.Show(storage, ""), err)
		}
	}
}

// Sees checks that this node has the same storage as the rest of its cluster.
func Sees(ctx context.Context, storage blob.Store, cluster string) error {
	owner, err := Owner(ctx, storage)
	if err != nil || owner == cluster {
		return err
	}
	problem := "is missing"
	if owner != "" {
		problem = "is another cluster's"
	}
	return fmt.Errorf("this node cannot see the cluster's storage: the marker %s %s; "+
		"every node needs the same shared folder at the same path, or the same bucket", blob.Show(storage, marker), problem)
}
