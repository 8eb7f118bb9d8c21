package shuffle

import (
	"math/bits"
	"sync"
)

// buffers has a pool for each power of two of capacity. Encoded batches are most
// of what a job would otherwise leave to the garbage collector.
var buffers [23]sync.Pool

// Buffer returns an empty slice with room for n bytes, for a message.
func Buffer(n int) []byte {
	class := bits.Len(uint(max(n, 256) - 1))
	if class >= len(buffers) {
		return make([]byte, 0, n)
	}
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return (*b)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Recycle takes back the bytes of a message that nobody uses any more.
func Recycle(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= 8 && class < len(buffers) {
		buffers[class].Put(&b)
	}
}
