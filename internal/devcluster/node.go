package devcluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/wire"
)

// A Node is a coordinator or a worker. It can be started again once it has ended.
type Node struct {
	// Data is its data folder.
	Data string
	// Machine has no address for a worker that chooses its own.
	Machine
	// Args is its command line, but for --join. Of a repeated flag the last counts.
	Args []string

	cluster *Cluster
	cmd     *exec.Cmd
	wanted  bool
	exited  context.Context // its cause says why
}

// Start starts the node's process, and does not wait for it to join.
func (n *Node) Start() error {
	log, err := os.OpenFile(n.Data+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	args := slices.Concat(n.Enter, []string{n.cluster.cfg.Binary}, n.Args)
	if others := slices.DeleteFunc(n.cluster.Addresses(), func(a string) bool { return a == n.Address }); len(others) > 0 {
		args = append(args, "--join", strings.Join(others, ","))
	}
	cmd := exec.CommandContext(context.Background(), args[0], args[1:]...)
	cmd.Env, cmd.SysProcAttr = wire.WithoutSettings(os.Environ()), ownGroup()
	if cmd.Stderr = log; n.cluster.cfg.Output != nil {
		cmd.Stderr = io.MultiWriter(log, n.cluster.cfg.Output)
	}
	if _, err = cmd.StdinPipe(); err == nil { // The tether: Wait closes it, and so does the end of this process.
		err = cmd.Start()
	}
	if err != nil {
		_ = log.Close()
		return err
	}
	exited, exit := context.WithCancelCause(context.Background())
	n.cmd, n.wanted, n.exited = cmd, true, exited
	go func() {
		_, _ = cmd.Wait(), log.Close() // ProcessState has more to say.
		text := bytes.TrimSpace(n.Log())
		exit(fmt.Errorf("the %s in %s ended (%s): %s", n.Args[0], n.Data, cmd.ProcessState, text[bytes.LastIndexByte(text, '\n')+1:]))
	}()
	return nil
}

// Name is the node's name in the cluster, once it has one.
func (n *Node) Name() string {
	name, _ := node.Name(n.Data)
	return name
}

// Pid is the id of the node's process.
func (n *Node) Pid() int { return n.cmd.Process.Pid }

// Log returns all that the node has printed.
func (n *Node) Log() []byte {
	text, _ := os.ReadFile(n.Data + ".log") // There is none before the first start.
	return text
}

// Exited ends when the node's present process has. Its cause says why.
func (n *Node) Exited() context.Context { return n.exited }

// Died says why the node has ended, if it has and was not told to.
func (n *Node) Died() error {
	if !n.wanted {
		return nil
	}
	return context.Cause(n.exited)
}

// Stop asks the node to end, and waits until it has.
func (n *Node) Stop() { n.end(syscall.SIGTERM) }

// Kill is kill -9. A worker's job processes are left to find out.
func (n *Node) Kill() { n.end(syscall.SIGKILL) }

func (n *Node) end(signal os.Signal) {
	if n.wanted = false; n.cmd == nil || n.exited.Err() != nil {
		return
	}
	if n.cmd.Process.Signal(signal) != nil {
		_ = n.cmd.Process.Kill() // It has ended, or this is Windows.
	}
	_ = n.Freeze(false) // The group may be gone by now.
	<-n.exited.Done()
}
