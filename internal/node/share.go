package node

import (
	"bufio"
	"context"
	"errors"
	"net"
	"time"

	"github.com/tideway/tideway/internal/pause"
)

const (
	// tlsHandshake is the first byte that a TLS client sends. No HTTP method starts with it.
	tlsHandshake = 0x16
	// firstByte is how long a connection may take to show what it is.
	firstByte = 10 * time.Second
)

// share divides a port's connections into those that speak TLS and the rest, so
// that one address has both gRPC and plain HTTP. Closing either closes the port.
func share(port net.Listener) (secure, plain net.Listener) {
	open, closed := context.WithCancel(context.Background())
	tls, rest := &branch{port, open, make(chan net.Conn)}, &branch{port, open, make(chan net.Conn)}
	go func() {
		defer closed()
		for {
			conn, err := port.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				pause.For(open, 50*time.Millisecond) // Descriptors have run out.
				continue
			}
			go sort(conn, tls, rest)
		}
	}()
	return tls, rest
}

func sort(conn net.Conn, tls, rest *branch) {
	peeked := peekedConn{conn, bufio.NewReaderSize(conn, 16)}
	_ = conn.SetReadDeadline(time.Now().Add(firstByte)) // If it fails, so does the read.
	first, err := peeked.reader.Peek(1)
	if err != nil || conn.SetReadDeadline(time.Time{}) != nil {
		_ = conn.Close()
		return
	}
	to := rest
	if first[0] == tlsHandshake {
		to = tls
	}
	select {
	case to.conns <- peeked:
	case <-to.open.Done():
		_ = conn.Close()
	}
}

// A branch is a listener for some of a port's connections.
type branch struct {
	net.Listener
	open  context.Context
	conns chan net.Conn
}

func (b *branch) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.open.Done():
		return nil, net.ErrClosed
	}
}

func (b *branch) Close() error {
	if err := b.Listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
