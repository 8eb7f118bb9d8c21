//go:build !unix

package devcluster

import (
	"errors"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return nil }

// Freeze needs Unix.
func (n *Node) Freeze(bool) error { return errors.ErrUnsupported }
