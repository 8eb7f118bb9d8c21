//go:build !linux

package process

func adviseHugePages(int64) {}
