//go:build !linux

package main

import "time"

const nap = time.Millisecond

func doze() { time.Sleep(nap) }
