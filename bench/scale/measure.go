//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/worker"
)

const (
	jobName = "scale"
	// patience ends a hang.
	patience = 10 * time.Minute
)

type figure struct {
	name  string
	value float64
	unit  string
}

// A bench is one cluster, and what its simulated workers have seen.
type bench struct {
	size
	*devcluster.Cluster
	dir, binary string
	secret      *secret.Secret
	running     sync.WaitGroup
	members     *json.Encoder
	turn        sync.Mutex
	figures     []figure

	// ordered is when a worker last got a new order, and commits has how long epochs took.
	ordered moment
	commits wire.Latest[time.Duration]
	// These count the bytes of control lines, and of watermarks and barriers from the
	// real process, and all the frames that it sent.
	toLead, fromLead, marks, frames atomic.Int64
}

type moment struct{ atomic.Pointer[time.Time] }

func (m *moment) note() { m.Store(new(time.Now())) }

func measure(ctx context.Context, tideway, dir string, s size) (_ []figure, err error) {
	b := &bench{size: s, dir: dir, commits: wire.NewLatest[time.Duration]()}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer b.running.Wait()
	defer cancel()
	if b.binary, err = os.Executable(); err != nil {
		return nil, err
	}
	// The lead goes to the worker whose name is first.
	first := filepath.Join(dir, "worker-1")
	if err := errors.Join(os.MkdirAll(first, 0o700), os.WriteFile(filepath.Join(first, "name"), []byte("worker-0"), 0o600)); err != nil {
		return nil, err
	}
	cfg := devcluster.Config{
		Binary: tideway, Dir: dir, SecretFile: filepath.Join(dir, "secret"), Coordinators: s.coordinators,
		Workers: 1, WorkerArgs: []string{"--slots", strconv.Itoa(s.slots), "--memory", "512MiB"},
	}
	if b.Cluster, err = devcluster.Start(ctx, cfg); err != nil {
		return nil, err
	}
	defer b.Close()
	defer b.Workers[0].Kill() // It has nobody to hand the job to.
	if b.secret, err = secret.Load(cfg.SecretFile); err != nil {
		return nil, err
	} else if err := b.startGossip(ctx, cfg.SecretFile); err != nil {
		return nil, err
	}
	victim, err := b.grow(ctx, s.workers-1, s.workers)
	for _, phase := range []func(context.Context) error{b.schedule, b.steady, func(ctx context.Context) error { return b.recover(ctx, victim) }} {
		if err == nil {
			err = phase(ctx)
		}
	}
	return b.figures, err
}

func (b *bench) add(name string, value float64, unit string) {
	b.figures = append(b.figures, figure{name, value, unit})
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// grow adds simulated workers, waits until the leader has so many in all, and returns one.
func (b *bench) grow(ctx context.Context, more, all int) (w *standIn, err error) {
	for range more {
		if w, err = b.addStandIn(ctx); err != nil {
			return nil, err
		}
	}
	for {
		list, err := b.Client.Nodes(ctx, nil)
		if err != nil || len(list.Nodes) == b.coordinators+all {
			return w, err
		}
		pause.For(ctx, 100*time.Millisecond)
	}
}

// watchCPU returns a function that adds the CPU time that real processes have taken
// since, over some number of rounds.
func (b *bench) watchCPU(phase string) func(rounds float64) {
	read := func() (coordinators, agent, job time.Duration) {
		for _, n := range b.Coordinators {
			coordinators += usageOf(n.Pid()).cpu
		}
		w := usageOf(b.Workers[0].Pid())
		return coordinators, w.cpu, w.reaped + childOf(b.Workers[0].Pid()).cpu
	}
	c0, a0, j0 := read()
	return func(rounds float64) {
		c, a, j := read()
		b.add(phase+": CPU of all coordinators", ms(c-c0)/rounds, "ms")
		b.add(phase+": CPU of the lead's worker", ms(a-a0)/rounds, "ms")
		b.add(phase+": CPU of the lead's process", ms(j-j0)/rounds, "ms")
	}
}

// committed waits for the first commit of an attempt, unless it fails.
func (b *bench) committed(ctx context.Context, attempt uint32) (*wire.Status, error) {
	s, err := b.Client.Follow(ctx, jobName, func(s *wire.Status) bool {
		return len(s.Job.Failures) >= int(attempt) || s.Job.Attempts == attempt && s.Job.State == wire.Job_RUNNING
	})
	if err == nil && len(s.Job.Failures) >= int(attempt) {
		err = fmt.Errorf("attempt %d failed: %v", attempt, s.Job.Failures)
	}
	return s, err
}

func (b *bench) schedule(ctx context.Context) error {
	binary, err := os.ReadFile(b.binary)
	if err != nil {
		return err
	}
	parallelism := b.workers * b.slots
	spec := &wire.Spec{Platform: worker.Platform, Dir: b.dir, Parallelism: uint32(parallelism), Args: []string{"--splits", strconv.Itoa(parallelism)}}
	if spec.Binary, err = b.Client.Store(ctx, io.NewSectionReader(bytes.NewReader(binary), 0, int64(len(binary)))); err != nil {
		return err
	}
	cpu := b.watchCPU("start")
	if _, err := b.Client.Submit(ctx, &wire.Submission{Id: "1", Name: jobName, Spec: spec}); err != nil {
		return err
	}
	s, err := b.committed(ctx, 1)
	if err != nil {
		return err
	}
	b.add("start: until every worker has its order", ms(b.ordered.Load().Sub(s.Job.Submitted.AsTime())), "ms")
	b.add("start: until the first commit", ms(time.Since(s.Job.Submitted.AsTime())), "ms")
	cpu(1)
	return nil
}

// nextEpochs returns how long each of the next few took, from its barrier to the news of its commit.
func (b *bench) nextEpochs(ctx context.Context, n int) (took []time.Duration, err error) {
	for len(took) < n && err == nil {
		select {
		case d := <-b.commits:
			took = append(took, d)
		case <-time.After(5 * time.Second):
			_, err = b.committed(ctx, 1)
		}
	}
	return took, err
}

func (b *bench) steady(ctx context.Context) error {
	if _, err := b.nextEpochs(ctx, 2); err != nil {
		return err
	}
	for _, count := range []*atomic.Int64{&b.toLead, &b.fromLead, &b.marks, &b.frames} {
		count.Store(0)
	}
	began, cpu := time.Now(), b.watchCPU("each second")
	took, err := b.nextEpochs(ctx, b.epochs)
	if err != nil {
		return err
	}
	seconds := time.Since(began).Seconds()
	slices.Sort(took)
	b.add("epoch: median", ms(took[len(took)/2]), "ms")
	b.add("epoch: longest", ms(took[len(took)-1]), "ms")
	cpu(seconds)
	b.add("each second: notes to the lead", float64(b.toLead.Load())/1024/seconds, "KiB")
	b.add("each second: orders from the lead", float64(b.fromLead.Load())/1024/seconds, "KiB")
	b.add("each second: watermarks and barriers from a process", float64(b.marks.Load())/1024/seconds, "KiB")
	b.add("each second: frames from the lead's process", float64(b.frames.Load())/seconds, "")
	process := childOf(b.Workers[0].Pid())
	b.add("size: sockets of the lead's process", float64(process.sockets), "")
	if process.pid == 0 {
		return errors.New("the lead's process has gone")
	} else if err := syscall.Kill(process.pid, syscall.SIGUSR1); err != nil {
		return err
	}
	var weight []int64
	for ; len(weight) == 0; weight = numbers(filepath.Join(b.dir, weightFile)) {
		if !pause.For(ctx, tick) {
			return ctx.Err()
		}
	}
	b.add("size: live memory of the lead's process", float64(weight[0])/(1<<20), "MiB")
	return b.sizes(ctx)
}

func (b *bench) sizes(ctx context.Context) error {
	var memory int64
	for _, n := range b.Coordinators {
		memory = max(memory, usageOf(n.Pid()).memory)
	}
	b.add("size: memory of the largest coordinator", float64(memory)/(1<<20), "MiB")
	s, err := b.committed(ctx, 1)
	if err != nil {
		return err
	}
	manifest, err := os.Stat(filepath.Join(s.Job.Storage, "manifests", s.Job.Newest().Id))
	if err != nil {
		return err
	}
	b.add("size: manifest", float64(manifest.Size())/1024, "KiB")
	b.add("size: status report", float64(len(s.Report))/1024, "KiB")
	b.add("size: Raft entry", float64(proto.Size(s.Job))/1024, "KiB")
	return nil
}

// recover kills a worker, with another standing by.
func (b *bench) recover(ctx context.Context, victim *standIn) error {
	if _, err := b.grow(ctx, 1, b.workers+1); err != nil {
		return err
	}
	cpu, began := b.watchCPU("recovery"), time.Now()
	victim.kill()
	if _, err := b.committed(ctx, 2); err != nil {
		return err
	}
	b.add("recovery: until the next attempt's first commit", ms(time.Since(began)), "ms")
	cpu(1)
	return nil
}
