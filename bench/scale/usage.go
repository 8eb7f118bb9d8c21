//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A usage is what Linux says of a process. It is zero for one that has gone.
type usage struct {
	pid int
	// reaped is the CPU time of its children that have ended.
	cpu, reaped time.Duration
	// memory is resident and not a file's.
	memory  int64
	sockets int
}

func usageOf(pid int) (u usage) {
	dir := fmt.Sprint("/proc/", pid)
	stat, pages := numbers(dir+"/stat"), numbers(dir+"/statm")
	if len(stat) < 17 || len(pages) < 3 {
		return u
	}
	u.pid = pid
	const jiffy = 10 * time.Millisecond
	u.cpu, u.reaped = time.Duration(stat[13]+stat[14])*jiffy, time.Duration(stat[15]+stat[16])*jiffy
	u.memory = (pages[1] - pages[2]) * int64(os.Getpagesize())
	files, _ := filepath.Glob(dir + "/fd/*") // The pattern is well formed.
	for _, file := range files {
		if to, err := os.Readlink(file); err == nil && strings.HasPrefix(to, "socket:") {
			u.sockets++
		}
	}
	return u
}

// childOf returns the usage of a process's child, or of the last of several.
func childOf(pid int) (u usage) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is well formed.
	for _, file := range stats {
		if stat := numbers(file); len(stat) > 3 && stat[3] == int64(pid) {
			u = usageOf(int(stat[0]))
		}
	}
	return u
}

// numbers returns the words of a file, with zero for those that are no numbers.
func numbers(file string) (all []int64) {
	text, _ := os.ReadFile(file)
	for word := range strings.FieldsSeq(string(text)) {
		n, _ := strconv.ParseInt(word, 10, 64)
		all = append(all, n)
	}
	return all
}
