// Package testserver runs real servers for the tests that carry the build tag
// "services". The scripts in test/services install them.
package testserver

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

const (
	variable = "TIDEWAY_TEST_SERVICES"
	patience = 5 * time.Minute
)

// Dir returns the folder that the servers were installed in, or "".
func Dir() string { return os.Getenv(variable) }

// Program finds a program in Dir's bin, or else on the PATH, or fails the test.
func Program(t testing.TB, name string) string {
	t.Helper()
	if Dir() != "" {
		if path, err := exec.LookPath(filepath.Join(Dir(), "bin", name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is missing: run its script in test/services, and set %s to the absolute path of the folder it installs in", name, variable)
	}
	return path
}

var given sync.Map

// Port returns a free loopback port, never the same one twice.
func Port(t testing.TB) string {
	t.Helper()
	for {
		l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
		if err := l.Close(); err != nil {
			t.Fatal(err)
		}
		if _, taken := given.LoadOrStore(port, true); !taken {
			return port
		}
	}
}

// Listening is the readiness check of a server that only has to take connections.
func Listening(port string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// A Server is a running process.
type Server struct {
	process *os.Process
	exited  chan struct{}
}

// Start runs a [Program] in a folder of its own, and returns once ready does so
// without error. The server is killed when the test ends, and the end of its
// output is shown if the test failed.
func Start(t testing.TB, ready func(context.Context) error, program string, args ...string) *Server {
	t.Helper()
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), Program(t, program), args...)
	cmd.Dir = t.TempDir()
	log, err := os.Create(filepath.Join(cmd.Dir, "output.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s := &Server{cmd.Process, make(chan struct{})}
	go func() {
		defer close(s.exited)
		_ = cmd.Wait() // it is killed, so it always fails
	}()
	t.Cleanup(func() {
		if s.Stop(os.Kill); t.Failed() {
			output, _ := os.ReadFile(log.Name())
			t.Logf("%s said:\n%s", program, output[max(0, len(output)-4<<10):])
		}
	})
	s.await(t, program, ready)
	return s
}

func (s *Server) await(t testing.TB, program string, ready func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for err := ready(ctx); err != nil; err = ready(ctx) {
		select {
		case <-s.exited:
			t.Fatalf("%s exited before it was ready", program)
		case <-ctx.Done():
			t.Fatalf("%s was not ready after %v: %v", program, patience, err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop sends a signal and waits for the server to exit. It may be called again.
func (s *Server) Stop(signal os.Signal) {
	_ = s.process.Signal(signal) // fails only if it has exited
	<-s.exited
}
