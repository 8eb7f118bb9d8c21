package worker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

const (
	// exitPatience is how long a job process has to exit once its input is closed.
	exitPatience = 2 * time.Second
	// describePatience is how long a job binary has to build its graph.
	describePatience = time.Minute
)

// A process is a job binary that takes orders.
type process struct {
	wire.Pipe
	cmd      *exec.Cmd
	orders   io.WriteCloser
	answers  *os.File
	output   output
	redactor secret.Redactor
	// alive ends when the process has, with the reason as its cause.
	alive context.Context
	// said is set once the process has reported its own end.
	said bool
}

// launch starts a job binary, and gives log each line that it prints. When ctx
// ends, its input is closed; it is killed if it does not then exit.
func launch(ctx context.Context, binary string, spec *wire.Spec, log func(string)) (*process, error) {
	p := &process{cmd: exec.CommandContext(ctx, binary, spec.Args...), redactor: secret.NewRedactor(spec.Args)}
	p.output.each = func(line string) string {
		line = p.redactor.Text(line)
		log(line)
		return line
	}
	if info, err := os.Stat(spec.Dir); err == nil && info.IsDir() {
		p.cmd.Dir = spec.Dir
	} else {
		log("this machine has no folder " + spec.Dir + ", so relative paths start from the worker's own")
	}
	p.cmd.Env = append(wire.WithoutSettings(p.cmd.Environ()), wire.WorkerVariable+"=1")
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	var theirs *os.File
	var err error
	if p.answers, theirs, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	p.cmd.ExtraFiles, p.In = []*os.File{theirs}, bufio.NewReader(p.answers)
	if p.orders, err = p.cmd.StdinPipe(); err == nil {
		p.Out, p.cmd.Cancel, p.cmd.WaitDelay = p.orders, p.orders.Close, exitPatience
		err = p.cmd.Start()
	}
	if err != nil {
		_ = p.answers.Close()
		return nil, fmt.Errorf("cannot start the job's binary: %w", err)
	}
	// If memory runs out, Linux should take a job process and not the worker.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.cmd.Process.Pid), []byte("500"), 0)
	alive, ended := context.WithCancelCause(context.Background())
	p.alive = alive
	go func() {
		_ = p.cmd.Wait() // ProcessState has more to say.
		p.output.flush()
		_ = p.answers.SetReadDeadline(time.Now().Add(10 * time.Second)) // A child that it started before stream.Main may hold the pipe open.
		ended(fmt.Errorf("the job process ended (%s)%s", p.cmd.ProcessState, p.output.lastWords()))
	}()
	return p, nil
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // It fails only if the process has ended.

// wait is for a process that has no more to say. It returns how it ended.
func (p *process) wait() error {
	_ = p.orders.Close()
	defer time.AfterFunc(exitPatience, p.kill).Stop()
	<-p.alive.Done()
	_ = p.answers.Close()
	return context.Cause(p.alive)
}

// Describe runs a job binary just long enough to learn its graph.
func Describe(ctx context.Context, binary string, spec *wire.Spec) (*wire.Description, error) {
	ctx, cancel := context.WithTimeout(ctx, describePatience)
	defer cancel()
	p, err := launch(ctx, binary, spec, func(string) {})
	if err != nil {
		return nil, err
	}
	var d wire.Description
	silent := errors.Join(p.orders.Close(), p.Receive(&d)) != nil
	switch ended := p.wait(); {
	case silent && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("the binary did not describe a job within %v: its main function has to call stream.Main", describePatience)
	case silent && p.cmd.ProcessState.Success():
		return nil, errors.New("the binary ended without describing a job: its main function has to call stream.Main")
	case silent:
		return nil, fmt.Errorf("the job does not start: %w", ended)
	case d.Protocol != wire.Protocol:
		return nil, fmt.Errorf("the job speaks version %d of Tideway's protocol and this tideway speaks %d: build both from the same release", d.Protocol, wire.Protocol)
	}
	return &d, nil
}

// Describe is served for the leader, which never runs a job's code.
func (w *worker) Describe(ctx context.Context, spec *wire.Spec) (*wire.Description, error) {
	storage := w.sharedStorage()
	if storage == nil {
		return nil, errors.New("the worker has not joined a cluster yet")
	}
	binary, release, err := w.binaries.fetch(ctx, storage, spec.Binary)
	if err != nil {
		return nil, err
	}
	defer release()
	return Describe(ctx, binary, spec)
}
