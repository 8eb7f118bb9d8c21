package sim

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/tideway/tideway/shuffle"
)

// A listener is a process's port. It takes the lowest that is free, so what was meant
// for an earlier attempt often reaches a later one.
type listener struct {
	owner   *actor
	address *net.TCPAddr
	key     string
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

// listen is called with the lock held.
func (a *actor) listen() *listener {
	l := &listener{owner: a, address: new(net.TCPAddr), conns: make(chan net.Conn, 64), closed: make(chan struct{})}
	for l.key == "" || a.ports[l.key] != nil && !a.ports[l.key].owner.dead {
		l.address.Port++
		l.key = fmt.Sprintf("%s:%d", a.host.name, l.address.Port)
	}
	a.ports[l.key] = l
	return l
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (a *actor) dial(_ context.Context, address string) (net.Conn, error) {
	return a.call(dial, address, func() (net.Conn, error) {
		l := a.ports[address]
		if l == nil || l.owner.dead {
			return nil, fmt.Errorf("%s refused the connection", address)
		}
		link, reset := context.WithCancel(context.Background())
		near, toNear := net.Pipe()
		far, toFar := net.Pipe()
		ours, theirs := newConn(near), newConn(far)
		go ours.carry(link, reset, a, address, toFar)
		go theirs.carry(link, reset, l.owner, a.name, toNear)
		go func() {
			select {
			case <-l.closed:
				reset()
			case <-link.Done():
			}
		}()
		l.conns <- theirs
		return ours, nil
	})
}

// A conn is one end of a connection. Its writes never wait, because TLS holds locks
// around them, and virtual time stands still while anybody waits for a lock.
type conn struct {
	net.Conn
	news chan struct{}

	mu     sync.Mutex
	unsent []byte
	closed bool
}

func newConn(reads net.Conn) *conn { return &conn{Conn: reads, news: make(chan struct{}, 1)} }

func (c *conn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	c.unsent = append(c.unsent, data...)
	shuffle.Signal(c.news)
	return len(data), nil
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	shuffle.Signal(c.news)
	return c.Conn.Close()
}

// carry takes what is written to the other end, in order. Any failure resets the link.
func (c *conn) carry(link context.Context, reset func(), from *actor, name string, to net.Conn) {
	defer reset()
	context.AfterFunc(link, func() { _ = to.Close() })
	for closed := false; !closed; {
		select {
		case <-c.news:
		case <-link.Done():
			return
		}
		from.lag(from.name + name)
		c.mu.Lock()
		data := c.unsent
		c.unsent, closed = nil, c.closed
		c.mu.Unlock()
		if len(data) == 0 {
			continue
		} else if from.pass(point{before, send}, name, nil) != nil {
			return
		} else if _, err := to.Write(data); err != nil || from.pass(point{after, send}, name, nil) != nil {
			return
		}
	}
}
