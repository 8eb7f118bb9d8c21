//go:build linux

// Command scale measures one job on more workers than a machine could run. The
// coordinators, with Raft and gossip, are real processes. So are the first worker and
// its job process, which has the lead, its share of the tasks, and its connections to
// every peer. The other workers are simulated, over the real protocols, and in gossip
// they only answer. No records flow, but time moves as in a busy job.
// Run it from anywhere in the module:
//
//	go run ./bench/scale -workers 20,200
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tideway/tideway/runtime/process"
)

// A size is that of a cluster, and of the job that fills it.
type size struct {
	coordinators, workers, slots int
	// segments is how many each task's state lies in, and epochs how many are timed.
	segments, epochs int
}

// playPart runs the job or the gossip, if this process was started for one of them.
func playPart() bool {
	switch {
	case process.OnWorker():
		job()
	case len(os.Args) > 2 && os.Args[1] == gossipVerb:
		if err := answerGossip(os.Args[2], os.Args[3:]); err != nil {
			log.Fatal(err)
		}
	default:
		return false
	}
	return true
}

func main() {
	if playPart() {
		return
	}
	var s size
	workers := flag.String("workers", "20,200", "the `numbers` of workers to try")
	flag.IntVar(&s.coordinators, "coordinators", 3, "how many coordinators")
	flag.IntVar(&s.slots, "slots", 5, "slots to a worker")
	flag.IntVar(&s.segments, "segments", 16, "how many segments each task's state lies in")
	flag.IntVar(&s.epochs, "epochs", 15, "how many epochs to time")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s, strings.Split(*workers, ","))
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s size, workers []string) error {
	dir, err := os.MkdirTemp("", "tideway-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	tideway, err := build(ctx, dir)
	if err != nil {
		return err
	}
	for _, count := range workers {
		if s.workers, err = strconv.Atoi(count); err != nil || s.workers < 2 || s.epochs < 1 {
			return fmt.Errorf("-workers %s, -epochs %d: it takes at least 2 and 1", count, s.epochs)
		}
		figures, err := measure(ctx, tideway, filepath.Join(dir, count), s)
		out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		for _, f := range figures {
			fmt.Fprintf(out, "%d workers\t%s\t%.1f %s\n", s.workers, f.name, f.value, f.unit)
		}
		if err != nil {
			_ = out.Flush() // What it got to may say why.
			return err
		} else if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func build(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "tideway")
	if said, err := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/tideway/tideway/cmd/tideway").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, said)
	}
	return path, nil
}
