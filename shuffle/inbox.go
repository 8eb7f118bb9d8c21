package shuffle

import (
	"sync"
	"time"
)

// Kind says what a message is.
type Kind uint8

// The kinds of message. Only Data needs credit.
const (
	Data Kind = iota
	Watermark
	Barrier
	credit
)

// A Message is one item in a channel.
type Message struct {
	Kind Kind
	// Input is which of its inbox's inputs it came by.
	Input int
	// Value is a watermark, an epoch, or whatever the sender of Bytes says.
	Value int64
	// Bytes is encoded data. Within a process, data is usually batch instead.
	Bytes  []byte
	batch  parcel
	weight int64
}

// A parcel is a *Batch of the type that both ends of its edge know.
type parcel interface{ Len() int }

// An Inbox is the receiving end of all the channels into one task. Putting never
// blocks: it is credits that bound what waits, so one full channel holds up no
// other.
type Inbox struct {
	// Ready gets a token when there may be something new to take.
	Ready chan struct{}

	mu     sync.Mutex
	inputs []input
	// turns lists the inputs that have messages and are not held.
	turns fifo[int]

	pace pace
}

type input struct {
	queue fifo[Message]
	held  bool
	// grant returns credit to the sender, and tells it the window.
	grant func(weight, window int64)
}

// NewInbox returns an inbox that signals on ready, which has room for one token.
func NewInbox(inputs int, ready chan struct{}) *Inbox {
	return &Inbox{Ready: ready, inputs: make([]input, inputs)}
}

func (in *Inbox) put(m Message) {
	in.mu.Lock()
	to := &in.inputs[m.Input]
	if to.queue.len() == 0 && !to.held {
		in.turns.push(m.Input)
	}
	to.queue.push(m)
	in.mu.Unlock()
	Signal(in.Ready)
}

// Signal leaves a token in a channel, unless one is there.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Take returns the next message, from each input in turn. After a barrier, its
// input is held until Release.
func (in *Inbox) Take() (m Message, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.turns.len() == 0 {
		return m, false
	}
	i := in.turns.pop()
	from := &in.inputs[i]
	m = from.queue.pop()
	if from.held = m.Kind == Barrier; from.queue.len() > 0 && !from.held {
		in.turns.push(i)
	}
	return m, true
}

// Release lets every input go on, once all are held.
func (in *Inbox) Release() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for i := range in.inputs {
		if in.inputs[i].held = false; in.inputs[i].queue.len() > 0 {
			in.turns.push(i)
		}
	}
}

// Done returns the credit for data, which took the task some time.
func (in *Inbox) Done(m *Message, took time.Duration) {
	in.inputs[m.Input].grant(m.weight, in.pace.window(m.weight, took, len(in.inputs)))
}

// Windows, in bytes. A channel starts small, in case its receiver is slow.
const (
	firstWindow = 1 << 10
	// inboxBytes is the most that all of an inbox's channels hold together.
	inboxBytes = 2 << 20
	queueTime  = 100 * time.Millisecond
)

// pace sizes windows so that what is queued takes the receiver about queueTime,
// which keeps barriers quick behind a slow step.
type pace struct {
	weight, took float64 // over about the last second of work
}

func (p *pace) window(weight int64, took time.Duration, inputs int) int64 {
	if p.took > 1 {
		p.weight, p.took = p.weight/2, p.took/2
	}
	p.weight += float64(weight)
	p.took += took.Seconds()
	// A rate is trusted only for a few times the data that it was measured on.
	total := min(p.weight/(p.took+1e-9)*queueTime.Seconds(), 4*p.weight+firstWindow, inboxBytes)
	return int64(total)/int64(inputs) + 1
}

type fifo[V any] struct {
	values []V
	head   int
}

func (q *fifo[V]) len() int { return len(q.values) - q.head }

func (q *fifo[V]) push(v V) {
	if q.head > 0 && len(q.values) == cap(q.values) {
		n := copy(q.values, q.values[q.head:])
		clear(q.values[n:])
		q.values, q.head = q.values[:n], 0
	}
	q.values = append(q.values, v)
}

func (q *fifo[V]) pop() (v V) {
	v, q.values[q.head] = q.values[q.head], v
	q.head++
	return v
}
