package codec

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"time"
)

// extTimestamp is the type of MessagePack's standard timestamp extension.
const extTimestamp = 0xff

// isTime reports whether t is time.Time, or is defined as it.
func isTime(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

// appendTime keeps t's instant and offset, and drops its zone's name and its monotonic reading.
func appendTime(dst []byte, t time.Time) ([]byte, error) {
	offset := 0
	if t.Location() != time.UTC {
		_, offset = t.Zone()
	}
	if offset == 0 {
		return appendTimestamp(dst, t), nil
	}
	if offset < math.MinInt32 || offset > math.MaxInt32 {
		return nil, fmt.Errorf("a time's offset of %d seconds is out of range", offset)
	}
	return appendInt(appendTimestamp(append(dst, codeFixArray+2), t), int64(offset)), nil
}

func appendTimestamp(dst []byte, t time.Time) []byte {
	sec, nsec := uint64(t.Unix()), uint64(t.Nanosecond())
	switch {
	case sec>>32 == 0 && nsec == 0:
		return be.AppendUint32(append(dst, codeFixExt4, extTimestamp), uint32(sec))
	case sec>>34 == 0:
		return be.AppendUint64(append(dst, codeFixExt8, extTimestamp), nsec<<34|sec)
	}
	return be.AppendUint64(be.AppendUint32(append(dst, codeExt8, 12, extTimestamp), uint32(nsec)), sec)
}

// readTime leaves *t alone on error.
func readTime(src []byte, t *time.Time) ([]byte, error) {
	zoned := startsWith(src, codeFixArray+2)
	if zoned {
		src = src[1:]
	}
	var sec, nsec uint64
	switch {
	case len(src) >= 10 && src[0] == codeFixExt8 && src[1] == extTimestamp:
		u := be.Uint64(src[2:])
		sec, nsec, src = u&(1<<34-1), u>>34, src[10:]
	case len(src) >= 6 && src[0] == codeFixExt4 && src[1] == extTimestamp:
		sec, src = uint64(be.Uint32(src[2:])), src[6:]
	case len(src) >= 15 && src[0] == codeExt8 && src[1] == 12 && src[2] == extTimestamp:
		sec, nsec, src = be.Uint64(src[7:]), uint64(be.Uint32(src[3:])), src[15:]
	default:
		if _, _, err := skipHead(src); err != nil {
			return nil, err
		}
		return nil, unexpected(src, "a time")
	}
	if nsec >= 1e9 {
		return nil, errors.New("a time has a second or more of nanoseconds")
	}
	if !zoned {
		*t = time.Unix(int64(sec), int64(nsec)).UTC()
		return src, nil
	}
	offset, src, err := readInt(src, 4)
	if err == nil {
		*t = time.Unix(int64(sec), int64(nsec)).In(zoneAt(int(offset)))
	}
	return src, err
}

type zone struct {
	offset int
	loc    *time.Location
}

// zones has a slot for every quarter of an hour, so the offsets in use today never evict each other,
// and damaged data cannot make it grow.
var zones [256]atomic.Pointer[zone]

func zoneAt(offset int) *time.Location {
	slot := &zones[uint8(offset/(15*60))]
	z := slot.Load()
	if z == nil || z.offset != offset {
		z = &zone{offset, time.FixedZone("", offset)}
		slot.Store(z)
	}
	return z.loc
}
