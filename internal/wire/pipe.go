package wire

import (
	"bufio"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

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
