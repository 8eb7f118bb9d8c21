package framing

import (
	"errors"
	"io"

	"golang.org/x/text/transform"
)

// A transcoder is a transform.Reader that carries on after ErrWait.
type transcoder struct {
	raw     window
	decoder transform.Transformer
	buf     [4 << 10]byte
	ready   []byte // within buf
}

func (t *transcoder) Read(p []byte) (int, error) {
	for len(t.ready) == 0 {
		if len(t.raw.data) == 0 && t.raw.ended() {
			return 0, io.EOF
		}
		made, used, err := t.decoder.Transform(t.buf[:], t.raw.data, t.raw.ended())
		t.ready, t.raw.data = t.buf[:made], t.raw.data[used:]
		if made > 0 || used > 0 {
			continue
		}
		if err == nil || errors.Is(err, transform.ErrShortSrc) {
			err = t.raw.fill()
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, t.ready)
	t.ready = t.ready[n:]
	return n, nil
}
