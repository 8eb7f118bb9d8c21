package shuffle

import (
	"sync"
	"time"
)

// A Stopwatch adds up one goroutine's waits. Others may read it, even during a
// wait that never ends.
type Stopwatch struct {
	mu    sync.Mutex
	total time.Duration
	since time.Time
}

// Start begins a wait.
func (s *Stopwatch) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since = time.Now()
}

// Stop ends it.
func (s *Stopwatch) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total, s.since = s.total+time.Since(s.since), time.Time{}
}

// Total returns the time waited so far.
func (s *Stopwatch) Total() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since.IsZero() {
		return s.total
	}
	return s.total + time.Since(s.since)
}
