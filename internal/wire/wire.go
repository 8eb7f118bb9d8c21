// Package wire holds the messages that a cluster's processes exchange and
// store, and the settings of the connections that carry them.
package wire

//go:generate buf generate

import (
	"slices"
	"strings"
	"time"
)

const (
	// Protocol is the version of what a worker and a job process say to each other.
	Protocol = 1
	// WorkerVariable is set in the environment of a job process that takes orders.
	WorkerVariable = "TIDEWAY_ON_WORKER"
	// AnswerFD is the file descriptor on which such a process answers, so that
	// it may print what it likes.
	AnswerFD = 3
	// Heartbeat is the longest that a healthy job process stays silent.
	Heartbeat = time.Second
	// PeersHeader is the reply header that lists the coordinators' addresses.
	PeersHeader = "tideway-coordinators"

	// MaxBinary is the size of the largest job binary.
	MaxBinary = 1 << 30
	// MaxMessage is the size of the largest message.
	MaxMessage = 64 << 20
	// MaxTail is the most log lines that one call returns.
	MaxTail = 10_000
)

// The roles and states of a Node.
const (
	CoordinatorRole = "coordinator"
	WorkerRole      = "worker"

	Leader   = "leader"
	Follower = "follower"
	Down     = "down"
	Ready    = "ready"
	Leaving  = "leaving"
)

// WithoutSettings returns an environment for a child, which would otherwise
// take its parent's TIDEWAY_* settings for its own.
func WithoutSettings(environ []string) []string {
	return slices.DeleteFunc(environ, func(v string) bool { return strings.HasPrefix(v, "TIDEWAY_") })
}

// Text makes any text fit for a message, which holds only UTF-8. It cuts at 8 KiB.
func Text(text string) string {
	if limit := 8 << 10; len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
