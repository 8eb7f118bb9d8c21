package shuffle

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// ErrPeerLost is wrapped by the failure of a process that lost another.
var ErrPeerLost = errors.New("lost another process of the job")

// A Line is a one-way stream of frames to a process. Each has a connection of
// its own, so control never queues behind data.
type Line string

// The lines between two processes.
const (
	DataLine    Line = "data"
	ControlLine Line = "control"
)

// A Network is one process's gRPC streams to and from the others of an attempt.
type Network struct {
	// Attempt is the same in all of an attempt's processes, and in no other.
	Attempt              string
	Self                 int
	Peers                []string
	Listener             net.Listener
	ServerTLS, ClientTLS *tls.Config
	// Dial, if set, takes the place of TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

const (
	service = "tideway.Shuffle"
	// window is gRPC's, and wide enough that credits are what binds.
	window     = 8 << 20
	bufferSize = 128 << 10
	// A sender reads only gRPC's acknowledgements.
	senderBuffer = 1 << 10
)

var frames = grpc.StreamDesc{StreamName: "Frames", ClientStreams: true}

// buffer is the size of each connection's, which is smaller among many peers.
func (n *Network) buffer() int { return min(max(2<<20/max(1, len(n.Peers)), 8<<10), bufferSize) }

// Serve calls receive with each frame that arrives, until ctx ends or a stream
// breaks. A frame lasts for the call.
func (n *Network) Serve(ctx context.Context, receive func(line Line, frame []byte) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(n.ServerTLS)), grpc.ForceServerCodecV2(rawCodec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(n.buffer()), grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 5 * time.Second, Timeout: 20 * time.Second}))
	desc := frames
	desc.Handler = func(_ any, stream grpc.ServerStream) error {
		md, _ := metadata.FromIncomingContext(stream.Context())
		who := md.Get("sender")
		if len(who) != 3 || who[0] != n.Attempt {
			return status.Error(codes.FailedPrecondition, "this process is part of another attempt")
		}
		for {
			var frame []byte
			if err := stream.RecvMsg(&frame); err != nil {
				fail(fmt.Errorf("%w (number %s): %w", ErrPeerLost, who[1], err))
				return err
			}
			if err := receive(Line(who[2]), frame); err != nil {
				fail(err)
				return err
			}
			Recycle(frame)
		}
	}
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{desc}}, nil)
	context.AfterFunc(ctx, server.Stop)
	fail(server.Serve(n.Listener))
	server.Stop()
	return context.Cause(ctx)
}

// Send streams what is written to a pipe, until ctx ends or the stream breaks.
func (n *Network) Send(ctx context.Context, process int, line Line, pipe *Pipe) error {
	conn, err := grpc.NewClient("passthrough:///"+n.Peers[process], grpc.WithTransportCredentials(credentials.NewTLS(n.ClientTLS)),
		grpc.WithNoProxy(), grpc.WithContextDialer(n.Dial), grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithWriteBufferSize(n.buffer()), grpc.WithReadBufferSize(senderBuffer), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{})))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the stream has already failed or is no longer wanted
	ctx = metadata.AppendToOutgoingContext(ctx, "sender", n.Attempt, "sender", strconv.Itoa(n.Self), "sender", string(line))
	stream, err := conn.NewStream(ctx, &frames, "/"+service+"/"+frames.StreamName)
	if err == nil {
		err = pump(stream, pipe)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w (number %d, at %s): %w", ErrPeerLost, process, n.Peers[process], err)
}

func pump(stream grpc.ClientStream, pipe *Pipe) error {
	// The receiver never answers, so an answer is the stream's end, and its reason.
	ended := make(chan error, 1)
	go func() { ended <- stream.RecvMsg(new([]byte)) }()
	for {
		select {
		case err := <-ended:
			return err
		case <-pipe.ready:
		}
		if frame := pipe.take(); frame != nil && stream.SendMsg(&frame) != nil {
			return <-ended
		}
	}
}

// rawCodec passes a *[]byte as it is, and recycles it once it is sent.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (c rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.NewBuffer(v.(*[]byte), c)}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	frame := Buffer(data.Len())[:data.Len()]
	data.CopyTo(frame)
	*v.(*[]byte) = frame
	return nil
}

func (rawCodec) Get(n int) *[]byte { b := Buffer(n)[:n]; return &b }
func (rawCodec) Put(b *[]byte)     { Recycle(*b) }
