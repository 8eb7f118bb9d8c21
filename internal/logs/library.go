package logs

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// A Library takes what a library has to say. The engine recovers from its
// errors, so they are warnings, and the rest is detail. Raft repeats itself for
// as long as a peer is down, so errors past a few a minute are detail too.
type Library struct {
	log      *slog.Logger
	warnings *rate.Limiter
}

// From returns the way into a log for the library with a name. Nil is slog's default.
func From(log *slog.Logger, name string) Library {
	return Library{cmp.Or(log, slog.Default()).With("library", name), rate.NewLimiter(rate.Every(time.Minute), 5)}
}

// Say logs a message with attributes, as slog takes them.
func (l Library) Say(isError bool, message string, attributes ...any) {
	level := slog.LevelDebug
	if isError && l.warnings.Allow() {
		level = slog.LevelWarn
	}
	l.log.Log(context.Background(), level, strings.TrimSpace(message), attributes...)
}

// Write takes a line that starts with its level, as those of memberlist do.
func (l Library) Write(line []byte) (int, error) {
	level, message, _ := strings.Cut(string(line), " ")
	l.Say(strings.HasPrefix(level, "[ERR"), message)
	return len(line), nil
}

// Errorf is for Badger.
func (l Library) Errorf(format string, args ...any) { l.Say(true, fmt.Sprintf(format, args...)) }

// Warningf is for Badger.
func (l Library) Warningf(format string, args ...any) { l.Infof(format, args...) }

// Infof is for Badger.
func (l Library) Infof(format string, args ...any) { l.Say(false, fmt.Sprintf(format, args...)) }

// Debugf is for Badger, which calls it for every write. It logs nothing.
func (Library) Debugf(string, ...any) {}
