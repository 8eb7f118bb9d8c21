package shuffle

import "sync"

// A Pipe queues bytes for another process. Whatever gathers while one frame is
// being sent becomes the next, so frames grow with load and add no delay.
type Pipe struct {
	mu    sync.Mutex
	frame []byte
	full  [][]byte // the frames before it
	ready chan struct{}
}

// frameSize is the most that messages which share a frame may take. Larger frames would
// save gRPC no work, and be out of the processor's cache by the time that they are read.
const frameSize = 256 << 10

// NewPipe returns an empty pipe.
func NewPipe() *Pipe { return &Pipe{ready: make(chan struct{}, 1)} }

// Write copies a message in two parts, and never blocks. No frame divides one.
func (p *Pipe) Write(header, body []byte) {
	p.mu.Lock()
	n := len(header) + len(body)
	if len(p.frame) > 0 && len(p.frame)+n > frameSize {
		p.full, p.frame = append(p.full, p.frame), nil
	}
	if small := p.frame; len(small)+n > cap(small) {
		p.frame = append(Buffer(len(small)+n), small...)
		Recycle(small)
	}
	p.frame = append(append(p.frame, header...), body...)
	p.mu.Unlock()
	Signal(p.ready)
}

func (p *Pipe) take() (frame []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.full) > 0 {
		frame, p.full[0], p.full = p.full[0], nil, p.full[1:]
		Signal(p.ready)
		return frame
	}
	frame, p.frame = p.frame, nil
	return frame
}
