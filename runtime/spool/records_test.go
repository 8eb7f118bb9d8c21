package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/tideway/tideway/internal/segment"
)

func FuzzRecords(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00hi\x00\x00\x00\x00"))
	f.Add([]byte("\xff\xff\xff\xffshort"))
	f.Add([]byte("\x01\x00"))
	f.Fuzz(func(t *testing.T, block []byte) {
		var again []byte
		err := Records(block, func(record []byte) error {
			again = append(binary.LittleEndian.AppendUint32(again, uint32(len(record))), record...)
			return nil
		})
		if !bytes.HasPrefix(block, again) || errors.Is(err, segment.ErrDamaged) != (len(again) < len(block)) {
			t.Fatalf("got %q and %v", again, err)
		}
	})
}
