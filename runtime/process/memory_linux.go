package process

import (
	goruntime "runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for huge pages under the next bytes of heap. Large tables are
// read at random, and with small pages most of a look-up goes on finding the page.
// Linux often gives them only where asked, and Go never asks; but the advice stays
// on a range that Go has mapped, and that costs nothing until it is touched.
func adviseHugePages(bytes int64) {
	// Go clears a piece that overlaps used memory, so the pieces are small.
	const piece, most = 4 << 20, 2 << 30
	for _, resource := range []int{unix.RLIMIT_DATA, unix.RLIMIT_AS} {
		// These limits count what is mapped, touched or not.
		if limit := new(unix.Rlimit); unix.Getrlimit(resource, limit) == nil {
			bytes = int64(min(uint64(bytes), limit.Cur/8))
		}
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for range min(bytes, most) / piece {
		_ = unix.Madvise(make([]byte, piece), unix.MADV_HUGEPAGE) // It is only advice.
	}
	goruntime.GC()
}
