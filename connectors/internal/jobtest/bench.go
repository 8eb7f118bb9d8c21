package jobtest

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tideway/tideway/stream"
)

// Filler makes a record about 130 bytes of JSON.
var Filler = strings.Repeat("x", 110)

// Consume starts a job that only reads a source, and closes a channel after b.N records.
func Consume(b *testing.B, source stream.Source[Record]) <-chan struct{} {
	done, n := make(chan struct{}), 0
	Start(b, b.TempDir(), func(job *stream.Job) {
		stream.Write(stream.Filter(stream.Read(job, "in", source), func(Record) bool {
			if n++; n == b.N {
				close(done)
			}
			return false
		}), "out", Collect(nil))
	})
	return done
}

// Produce runs a job that writes b.N records to a sink.
func Produce(b *testing.B, sink stream.Sink[Record]) {
	Start(b, b.TempDir(), func(job *stream.Job) { stream.Write(stream.Read(job, "in", Records(b.N, Filler)), "out", sink) }).Wait()
}

// A Log is the least that a bare receiver needs to be durable: one file, to which
// all that has gathered is appended and synced at once. Nothing reads it back.
type Log struct {
	b    *testing.B
	file *os.File

	syncing, mu     sync.Mutex
	gathered, spare []byte
	added, synced   int
}

// NewLog returns a log in the benchmark's folder.
func NewLog(b *testing.B) *Log {
	file, err := os.Create(filepath.Join(b.TempDir(), "log"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = file.Close() }) // All of it was synced.
	return &Log{b: b, file: file}
}

// Add gathers bytes, and returns what to give Sync.
func (l *Log) Add(data []byte) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gathered, l.added = append(l.gathered, data...), l.added+1
	return l.added
}

// Sync returns once an Add is durable.
func (l *Log) Sync(add int) {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.synced >= add {
		return
	}
	l.mu.Lock()
	l.gathered, l.spare, l.synced = l.spare[:0], l.gathered, l.added
	l.mu.Unlock()
	if _, err := l.file.Write(l.spare); err != nil {
		l.b.Error(err)
	} else if err := l.file.Sync(); err != nil {
		l.b.Error(err)
	}
}
