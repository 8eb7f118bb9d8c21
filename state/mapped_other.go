//go:build !linux

package state

func releaseMapped(_, _ string) {}
