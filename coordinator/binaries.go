package coordinator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tideway/tideway/coordinator/machine"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/graph"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

// Offer says whether a binary has to be uploaded, and what it has to run on.
func (c *coordinator) Offer(ctx context.Context, binary *wire.Binary) (*wire.Wanted, error) {
	l := leaderOf(ctx)
	workers, err := l.readyWorkers(ctx, "")
	if err != nil {
		return nil, err
	}
	slots := map[string]uint32{}
	for _, w := range workers {
		slots[w.Platform] += w.Slots
	}
	wanted := &wire.Wanted{Platforms: slices.Sorted(maps.Keys(slots))}
	slices.SortStableFunc(wanted.Platforms, func(a, b string) int { return cmp.Compare(slots[b], slots[a]) })
	if binary.Sha256 != "" {
		l.unused.spare(binary.Sha256)
		_, err := c.storage.Get(ctx, node.BinaryFile(binary.Sha256), 0, 1)
		wanted.Stored = err == nil
	}
	return wanted, nil
}

// Upload is served by any coordinator, since they share their storage.
func (c *coordinator) Upload(stream grpc.ClientStreamingServer[wire.Chunk, emptypb.Empty]) error {
	chunk, err := stream.Recv()
	if err != nil {
		return err
	}
	// What an interrupted upload leaves is then in the folder that gets swept.
	binaries, err := blob.OpenOutlet(blob.Join(c.storage.URL(), node.Binaries))
	if err != nil {
		return err
	}
	name := chunk.Sha256
	err = binaries.Create(stream.Context(), name, func(file io.Writer) (err error) {
		size, sum := 0, sha256.New()
		for ; err == nil; chunk, err = stream.Recv() {
			if size += len(chunk.Data); size > wire.MaxBinary {
				return errors.New("it may have up to 1 GiB")
			}
			if _, err := io.MultiWriter(file, sum).Write(chunk.Data); err != nil {
				return err
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
		if hex.EncodeToString(sum.Sum(nil)) != name {
			return errors.New("it changed while it was being read")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot store the job binary: %w", err)
	}
	return stream.SendAndClose(nil)
}

// readyWorkers returns those of a platform, or of any. It waits a little for a
// first one, since a cluster or its leader may have only just started.
func (l *leader) readyWorkers(ctx context.Context, platform string) (workers []*wire.Node, err error) {
	l.await(ctx, 5*time.Second, func(m *machine.Cluster) bool {
		workers = slices.DeleteFunc(m.Workers(), func(w *wire.Node) bool {
			return w.State != wire.Ready || platform != "" && w.Platform != platform
		})
		return len(workers) > 0
	})
	if len(workers) == 0 {
		return nil, fmt.Errorf("the cluster has no worker for %s, and one has to check it: start one with `tideway worker`", cmp.Or(platform, "the job"))
	}
	return workers, nil
}

// describe has a worker run a spec's binary, and puts the graph's outline in the spec.
func (l *leader) describe(ctx context.Context, spec *wire.Spec) (*graph.Graph, error) {
	workers, err := l.readyWorkers(ctx, spec.Platform)
	if err != nil {
		return nil, err
	}
	worker := l.lines()[workers[rand.IntN(len(workers))].Name]
	if worker == nil {
		return nil, unavailable(errors.New("the worker that was to check the job is gone"))
	}
	description, err := worker.Describe(ctx, spec)
	if status.Code(err) == codes.Canceled {
		return nil, unavailable(err) // Its session was ended.
	} else if err != nil {
		return nil, err
	}
	var g graph.Graph
	if err := json.Unmarshal(description.Graph, &g); err != nil {
		return nil, fmt.Errorf("cannot read the job's graph: %w", err)
	}
	outline := graph.Graph{Job: g.Job, Steps: slices.Clone(g.Steps)}
	for i := range outline.Steps {
		outline.Steps[i].Tables = nil
	}
	spec.Graph, err = json.Marshal(outline)
	return &g, err
}
