// Package client calls a cluster's coordinators, and retries through the loss
// of any of them.
package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

// How long a call tries: briefly if nothing answers, since the address may be
// wrong, and through an election or a restart once the cluster has.
const (
	firstPatience = 2 * time.Second
	patience      = time.Minute
)

// chunkSize leaves room for the rest of a message in gRPC's 1 MiB buffers.
const chunkSize = 1<<20 - 1024

// ErrUnreachable is wrapped by the error of a call that no leader answered.
var ErrUnreachable = errors.New("cannot reach the cluster")

// A Client is safe for concurrent use. Its errors are fit to show to users.
type Client struct {
	wire.CoordinatorClient
	wire.DashboardClient
	secret *secret.Secret

	mu sync.Mutex
	// addresses starts with the coordinator to try next, and grows as replies name others.
	addresses []string
	conns     map[string]*grpc.ClientConn
	answered  bool
}

// New returns a client of the cluster that has coordinators at some addresses.
func New(addresses []string, s *secret.Secret) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("--address: name a coordinator, as HOST:PORT")
	}
	for _, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return nil, fmt.Errorf("--address: %w; write it as HOST:PORT", err)
		}
	}
	c := &Client{secret: s, addresses: slices.Clone(addresses), conns: map[string]*grpc.ClientConn{}}
	c.CoordinatorClient, c.DashboardClient = wire.NewCoordinatorClient(retrying{c: c}), wire.NewDashboardClient(retrying{c: c})
	return c, nil
}

// Secret is the one that the client holds.
func (c *Client) Secret() *secret.Secret { return c.secret }

// Close ends all calls.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close() // It fails only if closed already.
	}
}

// Store uploads a job binary, unless the cluster has it, and returns its SHA-256.
func (c *Client) Store(ctx context.Context, binary *io.SectionReader) (string, error) {
	hash := sha256.New()
	if _, err := io.Copy(hash, binary); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if wanted, err := c.Offer(ctx, &wire.Binary{Sha256: sum}); err != nil || wanted.Stored {
		return sum, err
	}
	return sum, c.retry(ctx, func(conn *grpc.ClientConn) error {
		upload, err := wire.NewCoordinatorClient(conn).Upload(ctx)
		for at := int64(0); err == nil && at < binary.Size(); at += chunkSize {
			data := make([]byte, min(chunkSize, binary.Size()-at))
			if _, err := binary.ReadAt(data, at); err != nil {
				return err
			}
			err = upload.Send(&wire.Chunk{Data: data, Sha256: sum})
		}
		if err == nil || errors.Is(err, io.EOF) { // After io.EOF, the reply says why.
			_, err = upload.CloseAndRecv()
		}
		return err
	})
}

// Follow shows a job's status to done at each change, and at least every second
// or so, until done says so. It stays with the run that it first found.
func (c *Client) Follow(ctx context.Context, job string, done func(*wire.Status) bool) (*wire.Status, error) {
	query := &wire.Query{Job: job}
	for {
		s, err := c.Watch(ctx, query)
		if err != nil || done(s) {
			return s, err
		}
		query = &wire.Query{Job: s.Job.Run, After: s.Job.Revision}
	}
}

// retry calls coordinators in turn until one is available.
func (c *Client) retry(ctx context.Context, call func(*grpc.ClientConn) error) error {
	var since time.Time
	for tries := 1; ; tries++ {
		address, conn, err := c.current()
		if err != nil {
			return err
		}
		if err = call(conn); ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		} else if status.Code(err) != codes.Unavailable {
			return plain(err)
		}
		if tries == 1 {
			since = time.Now()
		}
		known, answered := c.passOver(address)
		if !answered {
			if why := c.secret.Check(ctx, address); errors.Is(why, secret.ErrWrong) {
				return why
			} else if why != nil {
				err = fmt.Errorf("%w; start one with `tideway dev`, or name a coordinator with --address", why)
			}
		}
		if tries >= len(known) && (time.Since(since) > patience || !answered && time.Since(since) > firstPatience) {
			return fmt.Errorf("%w at %s: %w", ErrUnreachable, strings.Join(known, ", "), plain(err))
		}
		pause.For(ctx, min(time.Duration(tries)*2*time.Millisecond, 250*time.Millisecond))
	}
}

func plain(err error) error {
	if s, ok := status.FromError(err); ok && err != nil {
		return errors.New(s.Message())
	}
	return err
}

func (c *Client) current() (address string, conn *grpc.ClientConn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	address = c.addresses[0]
	if conn = c.conns[address]; conn == nil {
		if conn, err = wire.Dial(address, c.secret.TLS()); err == nil {
			c.conns[address] = conn
		}
	}
	return address, conn, err
}

// passOver sends a coordinator to the back of the line.
func (c *Client) passOver(address string) (known []string, answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.addresses[0] == address {
		c.addresses = append(c.addresses[1:], address)
	}
	return slices.Sorted(slices.Values(c.addresses)), c.answered
}

func (c *Client) learn(addresses []string, answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered = c.answered || answered
	for _, address := range addresses {
		if !slices.Contains(c.addresses, address) {
			c.addresses = append(c.addresses, address)
		}
	}
}

// retrying is the connection under the generated client.
type retrying struct{ c *Client }

func (r retrying) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return r.c.retry(ctx, func(conn *grpc.ClientConn) error {
		var header metadata.MD
		err := conn.Invoke(ctx, method, request, reply, append(options, grpc.Header(&header))...)
		r.c.learn(header.Get(wire.PeersHeader), err == nil)
		return err
	})
}

func (retrying) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.New("a stream cannot be retried halfway: call Store")
}
