package state

import (
	"path/filepath"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// releaseMapped takes a folder's mapped files of some kind out of the process's resident
// memory. Their pages stay in the system's cache. None may be unmapped meanwhile.
// It only saves memory, so a failure is ignored.
func releaseMapped(dir, ext string) {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	maps, _ := self.ProcMaps()
	dir, _ = filepath.Abs(dir)
	dir, _ = filepath.EvalSymlinks(dir)
	for _, m := range maps {
		if m.Perms.Shared && filepath.Ext(m.Pathname) == ext && filepath.Dir(m.Pathname) == dir {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED)
		}
	}
}
