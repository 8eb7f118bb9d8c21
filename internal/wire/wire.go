// Package wire holds the messages that a cluster's processes exchange and
// store, and the settings of the connections that carry them.
package wire

//go:generate buf generate

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

const (
	// Protocol is the version of what a worker and a job process say to each other.
	Protocol = 1
	// WorkerVariable is set in the environment of a job process that takes orders.
	WorkerVariable = "TIDEWAY_ON_WORKER"
	// AnswerFD is the file descriptor on which such a process answers, so that
	// it may print what it likes.
	AnswerFD = 3
	// Heartbeat is the longest that a healthy job process stays silent.
	Heartbeat = time.Second
	// PeersHeader is the reply header that lists the coordinators' addresses.
	PeersHeader = "tideway-coordinators"

	// MaxBinary is the size of the largest job binary.
	MaxBinary = 1 << 30
	// MaxMessage is the size of the largest message.
	MaxMessage = 64 << 20
	// MaxTail is the most log lines that one call returns.
	MaxTail = 10_000
)

// The roles and states of a Node.
const (
	CoordinatorRole = "coordinator"
	WorkerRole      = "worker"

	Leader   = "leader"
	Follower = "follower"
	Down     = "down"
	Ready    = "ready"
	Leaving  = "leaving"
)

// WithoutSettings returns an environment for a child, which would otherwise
// take its parent's TIDEWAY_* settings for its own.
func WithoutSettings(environ []string) []string {
	return slices.DeleteFunc(environ, func(v string) bool { return strings.HasPrefix(v, "TIDEWAY_") })
}

// Dial returns a connection to a node. It connects when first used, and fails
// its calls once the node has been silent for 15 seconds.
func Dial(address string, config *tls.Config) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.3, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}))
}

// NewServer returns a server for the connections that Dial makes.
func NewServer(config *tls.Config, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.Creds(credentials.NewTLS(config)),
		grpc.MaxRecvMsgSize(MaxMessage),
		grpc.WaitForHandlers(true),
		grpc.ConnectionTimeout(5*time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)...)
}

// Text makes any text fit for a message, which holds only UTF-8. It cuts at 8 KiB.
func Text(text string) string {
	if limit := 8 << 10; len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// A Pipe is one end of the line between a worker and a job process.
type Pipe struct {
	In  *bufio.Reader
	Out io.Writer
}

// Send writes a message.
func (p Pipe) Send(m proto.Message) error {
	_, err := protodelim.MarshalTo(p.Out, m)
	return err
}

// Receive reads a message, or returns io.EOF.
func (p Pipe) Receive(m proto.Message) error {
	return protodelim.UnmarshalOptions{MaxSize: MaxMessage}.UnmarshalFrom(p.In, m)
}

// Latest is a mailbox for messages of which only the newest matters.
type Latest[T any] chan T

// NewLatest returns an empty mailbox.
func NewLatest[T any]() Latest[T] { return make(Latest[T], 1) }

// Put replaces any unread message. It never waits.
func (l Latest[T]) Put(v T) {
	for {
		select {
		case l <- v:
			return
		default:
		}
		select {
		case <-l:
		default:
		}
	}
}

// Relay passes messages to send until it fails or ctx ends.
func (l Latest[T]) Relay(ctx context.Context, send func(T) error) error {
	for {
		select {
		case v := <-l:
			if err := send(v); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Pause waits between tries. It reports whether ctx outlasted the wait.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
