package process

import (
	goruntime "runtime"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for huge pages under the next bytes of heap. Large tables are
// read at random, and with small pages most of a look-up goes on finding the page.
// Linux often gives them only where asked, and Go never asks; but the advice stays
// on a range that Go has mapped, and that costs nothing until it is touched.
func adviseHugePages(bytes int64) {
	_ = unix.Madvise(make([]byte, min(bytes, 2<<30)), unix.MADV_HUGEPAGE) // It is only advice.
	goruntime.GC()
}
