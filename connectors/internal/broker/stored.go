package broker

import "encoding/binary"

// AppendText appends a field of a stored record.
func AppendText(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))+1), s...)
}

// AppendBytes appends a field that may be nil, which is not the same as empty.
func AppendBytes(dst, b []byte) []byte {
	if b == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(b))+1), b...)
}

// Stored is what is left of a record that a sink's own Encode made, and that the
// outbox has checksummed.
type Stored []byte

// Number takes what binary.AppendUvarint appended.
func (s *Stored) Number() uint64 {
	n, size := binary.Uvarint(*s)
	*s = (*s)[size:]
	return n
}

// Field takes what AppendText or AppendBytes appended.
func (s *Stored) Field() (field []byte) {
	if n := s.Number(); n > 0 {
		field, *s = (*s)[:n-1:n-1], (*s)[n-1:]
	}
	return field
}
