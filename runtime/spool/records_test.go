package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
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

// JSON has six bytes for a control character, and a letter that is too long to store stops its job.
func TestADeadLetterOfAnySizeCanBeStored(t *testing.T) {
	control := strings.Repeat("\x01", MaxLetter+1)
	for _, d := range []DeadLetter{{Record: control}, {Record: control[1:]}, {Reason: control}} {
		if line, err := (DeadSink{}).Encode(nil, CutLetter(d)); err != nil || len(line) > MaxRecord/2 {
			t.Errorf("the line has %d bytes (%v)", len(line), err)
		}
	}
}
