//go:build unix

package devcluster

import "syscall"

// ownGroup keeps a terminal's Ctrl-C from a node, so that they stop in order.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Freeze suspends the node and its job processes, or wakes them.
func (n *Node) Freeze(frozen bool) error {
	if frozen {
		return syscall.Kill(-n.Pid(), syscall.SIGSTOP)
	}
	return syscall.Kill(-n.Pid(), syscall.SIGCONT)
}
