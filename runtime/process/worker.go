package process

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/tideway/tideway/internal/logs"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
	"github.com/tideway/tideway/runtime"
)

// OnWorker reports whether a worker or the CLI started this process.
func OnWorker() bool { return os.Getenv(wire.WorkerVariable) != "" }

// Serve takes orders on standard input. It runs its part of one attempt or, if
// the input is empty, describes the job. It returns soon after the input
// closes, whatever the job's own code is doing, and the process must then exit.
func Serve(program *runtime.Program) error {
	// Neither is meant for the job's own children.
	syscall.CloseOnExec(wire.AnswerFD)
	if err := os.Unsetenv(wire.WorkerVariable); err != nil {
		return err
	}
	// A signal that is sent to the worker's whole group is the worker's to act on.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	p := wire.Pipe{In: bufio.NewReader(os.Stdin), Out: os.NewFile(wire.AnswerFD, "worker")}
	var briefing wire.Briefing
	if err := p.Receive(&briefing); errors.Is(err, io.EOF) {
		graph, err := json.Marshal(program.Graph)
		if err != nil {
			return err
		}
		return p.Send(&wire.Description{Protocol: wire.Protocol, Graph: graph})
	} else if err != nil {
		return fmt.Errorf("read the worker's orders: %w", err)
	}
	LimitMemory(briefing.Memory)
	if format := logs.Format(briefing.LogFormat); format == logs.JSON {
		slog.SetDefault(format.New(os.Stderr, slog.LevelInfo))
	}
	return Attend(program, &briefing, p, Attempt{})
}

// Attend is the part of Serve that follows the briefing, and touches nothing global.
// Orders fill in the attempt, which keeps any Listener, Dial, Wrap and Log that it has.
func Attend(program *runtime.Program, briefing *wire.Briefing, p wire.Pipe, a Attempt) error {
	ctx, dismiss := context.WithCancel(context.Background())
	defer dismiss()
	s := newServant(program, briefing, p)
	s.attempt = a
	go func() {
		defer dismiss()
		for o := new(wire.Order); p.Receive(o) == nil; o = new(wire.Order) {
			if o.Profile != nil {
				go s.profile(ctx, o.Profile)
			} else {
				s.orders.Put(o)
			}
		}
	}()
	return s.serve(ctx)
}

// listenForPeers readies an attempt to shuffle, and returns the address to give out.
func listenForPeers(ctx context.Context, b *wire.Briefing, a *Attempt) (string, error) {
	keys, err := secret.New(b.Secret)
	if err != nil {
		return "", err
	}
	a.ServerTLS, a.ClientTLS = keys.TLS(), keys.TLS()
	if a.Listener == nil {
		if a.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(b.Listen, "0")); err != nil {
			return "", err
		}
	}
	_, port, err := net.SplitHostPort(a.Listener.Addr().String())
	return net.JoinHostPort(b.Advertise, port), err
}
