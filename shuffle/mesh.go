package shuffle

import (
	"encoding/binary"
	"fmt"
)

// An Address names a channel by its receiving end.
type Address struct{ Chain, Index, Input int }

// A Mesh joins this process's tasks to those of an attempt's other processes.
// All the channels to one process share one stream of frames, each a run of:
//
//	kind | chain | index | input | value | weight | length | bytes
//
// All but the bytes are varints. Credit names the channel that it is for, and
// has the window as its value. Channels are added before any frame arrives.
type Mesh struct {
	peers    []*Pipe
	inboxes  map[Address]*Inbox
	channels map[Address]*Channel
}

// NewMesh returns a mesh that writes to a pipe for each other process.
func NewMesh(peers []*Pipe) *Mesh {
	return &Mesh{peers, map[Address]*Inbox{}, map[Address]*Channel{}}
}

// To returns a channel to a task in another process.
func (m *Mesh) To(process int, a Address) *Channel {
	c := newChannel(true, func(msg Message) {
		m.write(process, a, &msg)
		Recycle(msg.Bytes)
	})
	m.channels[a] = c
	return c
}

// From connects an input of an inbox to a task in another process.
func (m *Mesh) From(process int, a Address, to *Inbox) {
	m.inboxes[a] = to
	to.inputs[a.Input].grant = func(weight, window int64) {
		m.write(process, a, &Message{Kind: credit, Value: window, weight: weight})
	}
}

func (m *Mesh) write(process int, a Address, msg *Message) {
	var room [7 * binary.MaxVarintLen64]byte
	header := room[:0]
	for _, v := range [...]int64{int64(msg.Kind), int64(a.Chain), int64(a.Index), int64(a.Input), msg.Value, msg.weight, int64(len(msg.Bytes))} {
		header = binary.AppendVarint(header, v)
	}
	m.peers[process].Write(header, msg.Bytes)
}

// Receive hands out the messages of a frame, which lasts only for the call.
func (m *Mesh) Receive(frame []byte) error {
	for r := (reader{src: frame}); len(r.src) > 0; {
		kind, a := Kind(r.int()), Address{int(r.int()), int(r.int()), int(r.int())}
		value, weight, n := r.int(), r.int(), r.int()
		if r.failed || n < 0 || n > int64(len(r.src)) {
			return errFrame
		}
		msg := Message{Kind: kind, Input: a.Input, Value: value, weight: weight}
		if n > 0 {
			msg.Bytes = append(Buffer(int(n)), r.src[:n]...)
			r.src = r.src[n:]
		}
		if c := m.channels[a]; kind == credit && c != nil {
			c.grant(weight, value)
		} else if in := m.inboxes[a]; kind < credit && in != nil {
			in.put(msg)
		} else {
			return fmt.Errorf("%w: there is no channel %v here", errFrame, a)
		}
	}
	return nil
}
