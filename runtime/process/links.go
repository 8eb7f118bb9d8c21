package process

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/runtime"
	"github.com/tideway/tideway/runtime/lead"
	"github.com/tideway/tideway/shuffle"
)

// links joins a process to the lead and to the attempt's other processes. Every
// pair has a data line each way. Orders and notes go as MessagePack on control
// lines, between the first process and each other, or by a call within the first.
type links struct {
	network       shuffle.Network
	mesh          *shuffle.Mesh
	data, control []*shuffle.Pipe // by process
	slots         []int
	host          *runtime.Host
	lead          *lead.Lead
	ended         chan struct{}
}

func newLinks(a Attempt) *links {
	l := &links{
		network: shuffle.Network{Self: a.Self, Peers: a.Peers, Listener: a.Listener, ServerTLS: a.ServerTLS, ClientTLS: a.ClientTLS, Dial: a.Dial},
		slots:   a.Slots,
		data:    make([]*shuffle.Pipe, len(a.Peers)), control: make([]*shuffle.Pipe, len(a.Peers)), ended: make(chan struct{}, len(a.Peers)),
	}
	for peer := range a.Peers {
		if peer == a.Self {
			continue
		}
		if l.data[peer] = shuffle.NewPipe(); peer == 0 || a.Self == 0 {
			l.control[peer] = shuffle.NewPipe()
		}
	}
	l.mesh = shuffle.NewMesh(l.data)
	return l
}

// connect opens the lines, and calls fail if one breaks. It returns what closes them.
func (l *links) connect(ctx context.Context, attempt string, host *runtime.Host, fail context.CancelCauseFunc) func() {
	l.host, l.network.Attempt = host, attempt
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	if len(l.data) > 1 {
		running.Go(func() { fail(l.network.Serve(ctx, l.receive)) })
	}
	for line, pipes := range map[shuffle.Line][]*shuffle.Pipe{shuffle.DataLine: l.data, shuffle.ControlLine: l.control} {
		for peer, pipe := range pipes {
			if pipe != nil {
				running.Go(func() { fail(l.network.Send(ctx, peer, line, pipe)) })
			}
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (l *links) order(o runtime.Order) {
	if l.host.Obey(o); len(l.control) <= 1 {
		return
	} else if o.Source == nil || len(o.Source.Assign) == 0 {
		send(o, l.control[1:]...)
		return
	}
	// Each process is told only of its own tasks' splits.
	shares := make([]map[int][]checkpoint.Split, len(l.control))
	for task, splits := range o.Source.Assign {
		share := &shares[l.slots[task]]
		if *share == nil {
			*share = map[int][]checkpoint.Split{}
		}
		(*share)[task] = splits
	}
	for process := 1; process < len(shares); process++ {
		own := *o.Source
		own.Assign = shares[process]
		send(runtime.Order{Source: &own}, l.control[process])
	}
}

func (l *links) tell(n runtime.Note) {
	switch {
	case l.lead == nil:
		send(n, l.control[0])
	case n.Ended:
		l.ended <- struct{}{}
	default:
		l.lead.Tell(n)
	}
}

func send[M runtime.Order | runtime.Note](m M, to ...*shuffle.Pipe) {
	body, err := msgpack.Marshal(&m)
	if err != nil {
		panic(err) // They are plain data.
	}
	for _, pipe := range to {
		pipe.Write(nil, body)
	}
}

func (l *links) receive(line shuffle.Line, frame []byte) error {
	if line == shuffle.DataLine {
		return l.mesh.Receive(frame)
	} else if l.lead == nil {
		return each(frame, l.host.Obey)
	}
	return each(frame, l.tell)
}

func each[M runtime.Order | runtime.Note](frame []byte, f func(M)) error {
	r := bytes.NewReader(frame)
	for messages := msgpack.NewDecoder(r); r.Len() > 0; {
		var m M
		if err := messages.Decode(&m); err != nil {
			return err
		}
		f(m)
	}
	return nil
}

// An attempt ends in two steps, so that no process takes another's leaving for a
// failure: all stop their tasks and say so, and then the first closes its lines.
const farewell = 5 * time.Second

func (l *links) dismiss(ctx context.Context) {
	l.order(runtime.Order{End: true})
	ctx, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	for range max(0, len(l.control)-1) {
		select {
		case <-l.ended:
		case <-ctx.Done():
		}
	}
}

func (l *links) leave(ctx context.Context) {
	l.tell(runtime.Note{Ended: true})
	ctx, cancel := context.WithTimeout(ctx, 2*farewell)
	defer cancel()
	<-ctx.Done()
}
