package coordinator

import (
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/tideway/tideway/internal/logs"
)

// raftLogger leads Raft's records into a log, with their attributes.
func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftSink{logs.From(log, "raft")})
	return logger
}

type raftSink struct{ logs.Library }

func (s raftSink) Accept(_ string, level hclog.Level, message string, attributes ...any) {
	if level < hclog.Info {
		return
	}
	attributes = slices.Clone(attributes)
	for i, value := range attributes {
		switch v := value.(type) {
		case hclog.Format:
			attributes[i] = fmt.Sprintf(fmt.Sprint(v[0]), v[1:]...)
		case fmt.Stringer:
			attributes[i] = fmt.Sprint(v) // As JSON, most would be empty.
		}
	}
	s.Say(level >= hclog.Error, message, attributes...)
}
