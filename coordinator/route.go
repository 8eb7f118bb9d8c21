package coordinator

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tideway/tideway/internal/pause"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

// passedOn is the header of a call that a follower has passed on. It goes no further.
const passedOn = "tideway-passed-on"

var errNoLeader = unavailable(errors.New("it has no leader: most of its coordinators must be up and in touch"))

// unavailable marks an error as one that the caller should retry.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.Unavailable, err.Error())
}

type leaderKey struct{}

// leaderOf returns the leader that a call is served by.
func leaderOf(ctx context.Context) *leader {
	l, _ := ctx.Value(leaderKey{}).(*leader) // route has put it there.
	return l
}

// route serves a call if this coordinator leads, and otherwise passes it on.
// It waits out an election.
func (c *coordinator) route(ctx context.Context, request any, info *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (any, error) {
	if err := grpc.SetHeader(ctx, metadata.MD{wire.PeersHeader: c.addresses()}); err != nil {
		return nil, err
	}
	second := len(metadata.ValueFromIncomingContext(ctx, passedOn)) > 0
	for deadline := time.Now().Add(5 * heartbeat); time.Now().Before(deadline); {
		if l := c.leader.Load(); l != nil {
			return l.serve(ctx, request, serve)
		}
		if address, id := c.raft.LeaderWithID(); address != "" && string(id) != c.Self.Name {
			if second {
				break
			}
			conn, err := c.dialLeader(string(address))
			if err != nil {
				return nil, err
			}
			reply := new(emptypb.Empty) // It keeps the fields of any message, as unknown ones.
			err = conn.Invoke(metadata.AppendToOutgoingContext(ctx, passedOn, "1"), info.FullMethod, request, reply)
			if status.Code(err) == codes.Canceled {
				err = errNoLeader // Another call has found a newer leader.
			}
			return reply, err
		}
		if !pause.For(ctx, 5*time.Millisecond) {
			break
		}
	}
	return nil, errNoLeader
}

// serve runs a call for as long as the leadership lasts.
func (l *leader) serve(ctx context.Context, request any, serve grpc.UnaryHandler) (any, error) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, leaderKey{}, l))
	defer cancel()
	defer context.AfterFunc(l.scope, cancel)()
	reply, err := serve(ctx, request)
	switch s := status.Convert(err); {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, errNoLeader
	default:
		return nil, status.Error(s.Code(), wire.Text(secret.Hide(s.Message())))
	}
}

func (c *coordinator) dialLeader(address string) (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.upstream != nil {
		if strings.HasSuffix(c.upstream.Target(), "/"+address) {
			return c.upstream, nil
		}
		_ = c.upstream.Close() // It fails only if closed already.
	}
	var err error
	c.upstream, err = wire.Dial(address, c.Secret.TLS())
	return c.upstream, err
}
