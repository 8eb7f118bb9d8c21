package spool

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/tideway/tideway/checkpoint"
	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/segment"
	"github.com/tideway/tideway/stream/driver"
)

// DeadStep names the sink that every job has for its dead letters.
const DeadStep = "dead letters"

// A DeadLetter is a record that the job could not use, and why.
type DeadLetter struct {
	// Step is the one that gave the record up.
	Step string `json:"step"`
	// Origin is its split and offset, its key, or its parcel, as far as is known.
	Origin string `json:"origin,omitempty"`
	Reason string `json:"reason"`
	// Record is the bytes that a source could not decode or that a sink was
	// given, and otherwise the record as JSON.
	Record string `json:"record"`
}

// MaxLetter is the longest record that a dead letter keeps whole.
const MaxLetter = MaxRecord / 4

// CutLetter returns d at a size that can always be stored, whatever it is about.
func CutLetter(d DeadLetter) DeadLetter {
	const excerpt = 4 << 10
	if len(d.Reason) > 2*excerpt { // It may quote the record.
		d.Reason = d.Reason[:excerpt] + "…" + d.Reason[len(d.Reason)-excerpt:]
	}
	if len(d.Record) > MaxLetter {
		d.Reason, d.Record = d.Reason+"; only the record's start is kept here", strings.Clone(d.Record[:excerpt])
	}
	return d
}

// StoredLetter is a line of a dead-letter file. A record that is not UTF-8, or so long
// that JSON's escapes might take it past MaxRecord, is in Bytes instead, as base64.
type StoredLetter struct {
	Version int `json:"version"`
	DeadLetter
	Bytes []byte `json:"bytes,omitempty"`
}

// LetterVersion is that of the lines that are written today.
const LetterVersion = 1

// DeadSink writes dead letters to the job's storage, as a file of JSON Lines for
// each parcel. Writing one twice gives the same file.
type DeadSink struct{ Store blob.Store }

// Config keeps the files few, and small enough to be made in memory.
func (DeadSink) Config() driver.SinkConfig { return driver.SinkConfig{SealBytes: 8 << 20} }

// Encode appends a line.
func (DeadSink) Encode(dst []byte, d DeadLetter) ([]byte, error) {
	stored := StoredLetter{Version: LetterVersion, DeadLetter: d}
	if !utf8.ValidString(d.Record) || len(d.Record) > MaxRecord/8 {
		stored.Record, stored.Bytes = "", []byte(d.Record)
	}
	line, err := json.Marshal(stored)
	return append(append(dst, line...), '\n'), err
}

// Deliver writes a parcel's file, whose last line gets a checksum of it all.
func (s DeadSink) Deliver(ctx context.Context, p *driver.Parcel[[]byte]) error {
	var file []byte
	if err := p.Each(func(_ int, line []byte) error { file = append(file, line...); return nil }); err != nil {
		return err
	}
	return s.Store.Put(ctx, DeadFile(p.ID), segment.Seal(file))
}

// ParcelID returns the ID under which a parcel is delivered.
func ParcelID(p checkpoint.Parcel) string { return fmt.Sprintf("%s-%06d", p.Lane, p.Seq) }

// DeadFile names the file of a parcel of dead letters, in its run's storage.
func DeadFile(parcel string) string { return path.Join(checkpoint.DeadFolder, parcel+".jsonl") }
