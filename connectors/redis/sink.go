package redis

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tideway/tideway/connectors/format"
	"github.com/tideway/tideway/connectors/internal/broker"
	"github.com/tideway/tideway/connectors/internal/framing"
	"github.com/tideway/tideway/stream/driver"
)

const (
	// chunkSize keeps a script, during which Redis serves nobody else, to milliseconds.
	chunkSize = 256 << 10
	// mostFields is well within what a script can pass to a command.
	mostFields = 1000
)

// An Output is a sink that adds entries to a stream. Make one with [Sink].
type Output[T any] struct {
	*server
	format format.Format[T]
}

// Sink adds an entry to a stream for each message, exactly once. It notes what it
// has written in the hash STREAM:tideway-marks.
func Sink[T any](cfg Config, f format.Format[T]) Output[T] { return Output[T]{newServer(cfg), f} }

// Validate reports settings that cannot work.
func (out Output[T]) Validate() error {
	return errors.Join(out.cfg.validate(), framing.ValidateFor("a message", out.format))
}

// Config returns Config.Delivery.
func (out Output[T]) Config() driver.SinkConfig { return out.cfg.Delivery }

// Prepare refuses a wrong login, and a key that is not a stream.
func (out Output[T]) Prepare(ctx context.Context, _ driver.Run) error {
	return broker.Probe(ctx, func(ctx context.Context) error { return out.explain(out.client().XLen(ctx, out.cfg.Stream).Err()) })
}

// Encode appends m's stored form: the count of its other fields, their names and
// values, and its value.
func (out Output[T]) Encode(dst []byte, m Message[T]) ([]byte, error) {
	bare := out.cfg.Field == NoField
	if _, clash := m.Fields[out.cfg.Field]; clash && !bare {
		return dst, fmt.Errorf("its Fields has %q, which is where its Value goes", out.cfg.Field)
	} else if len(m.Fields) > mostFields || bare && len(m.Fields) == 0 {
		return dst, fmt.Errorf("it has %d Fields, and an entry takes 1 to %d", len(m.Fields), mostFields)
	}
	if dst = binary.AppendUvarint(dst, uint64(len(m.Fields))); len(m.Fields) > 0 {
		for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
			dst = broker.AppendText(broker.AppendText(dst, name), m.Fields[name])
		}
	}
	if bare {
		return dst, nil
	}
	return out.format.Append(dst, m.Value)
}

// Shape names the stored form.
func (out Output[T]) Shape() string {
	if out.cfg.Field == NoField {
		return "Redis entries with no value"
	}
	return "Redis entries"
}

// Show renders a stored entry's names and values.
func (out Output[T]) Show(record []byte) string {
	return fmt.Sprintf("%q", out.arguments(nil, record)[1:])
}

// Deliver adds what the lane's mark has not passed.
func (out Output[T]) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	return broker.Chunks(ctx, p, chunkSize, out.write)
}

// script adds a chunk's entries and moves the lane's mark, as one step. Redis undoes
// nothing, so it first proves that it may write the mark.
var script = goredis.NewScript(`
local lane, seq, index, maxlen = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local marked, done = string.match(redis.call('HGET', KEYS[2], lane) or '0 0', '(%d+) (%d+)')
if tonumber(marked) > seq then return 0 end
done = tonumber(marked) == seq and tonumber(done) or 0
redis.call('HSET', KEYS[2], lane, string.format('%d %d', seq, done))
local call, stream, argv, at, last = redis.call, KEYS[1], ARGV, 5, #ARGV
while at <= last do
	local to = at + argv[at]
	if index >= done then call('XADD', stream, '*', unpack(argv, at + 1, to)) end
	at, index = to + 1, index + 1
end
redis.call('HSET', KEYS[2], lane, string.format('%d %d', seq, math.max(index, done)))
if maxlen ~= '0' then redis.call('XTRIM', stream, 'MAXLEN', '~', maxlen) end
return 0`)

func (s *server) write(ctx context.Context, c broker.Chunk) error {
	args := append(make([]any, 0, 4+3*len(c.Records)), c.Lane, c.Seq, c.First, s.cfg.MaxLen)
	for _, record := range c.Records {
		args = s.arguments(args, record)
	}
	return s.explain(script.Run(ctx, s.client(), []string{s.cfg.Stream, s.cfg.Stream + ":tideway-marks"}, args...).Err())
}

// arguments appends an entry as the script takes it: a count, then that many names and values.
func (s *server) arguments(args []any, record broker.Stored) []any {
	at := len(args)
	args = append(args, 0)
	for range 2 * record.Number() {
		args = append(args, record.Field())
	}
	if s.cfg.Field != NoField {
		args = append(args, s.cfg.Field, []byte(record))
	}
	args[at] = len(args) - at - 1
	return args
}
