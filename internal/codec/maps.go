package codec

import (
	"bytes"
	"reflect"
	"slices"
	"unsafe"
)

// entries is the scratch space for writing or reading one map.
type entries struct {
	key, elem cell
	encoded   []byte
	spans     []span
}

// A span is where one entry lies in entries.encoded.
type span struct{ from, to int }

func (p *plan) release(e *entries) {
	e.key.SetZero()
	e.elem.SetZero()
	p.entries.Put(e)
}

// appendMap sorts the entries by their bytes, so that equal maps are written alike.
func (p *plan) appendMap(dst []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	if depth >= MaxDepth {
		return nil, errDepth
	}
	dst, err := maps.appendLen(dst, mapLen(v))
	if err != nil {
		return nil, err
	}
	e := p.entries.Get().(*entries)
	defer p.release(e)
	buf, spans := e.encoded[:0], e.spans[:0]
	for it := valueAt(p.typ, v).MapRange(); it.Next(); {
		e.key.SetIterKey(it)
		e.elem.SetIterValue(it)
		from := len(buf)
		if buf, err = p.key.append(buf, e.key.at, 1, depth+1); err != nil {
			return nil, err
		}
		if buf, err = p.elem.append(buf, e.elem.at, 1, depth+1); err != nil {
			return nil, err
		}
		spans = append(spans, span{from, len(buf)})
	}
	slices.SortFunc(spans, func(a, b span) int { return bytes.Compare(buf[a.from:a.to], buf[b.from:b.to]) })
	for _, s := range spans {
		dst = append(dst, buf[s.from:s.to]...)
	}
	e.encoded, e.spans = buf, spans
	return dst, nil
}

func (p *plan) decodeMap(src []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	n, src, err := maps.readLen(src)
	if err != nil {
		return nil, err
	}
	least := p.key.min + p.elem.min
	if n > len(src)/least {
		return nil, errShort
	}
	m := reflect.MakeMapWithSize(p.typ, n)
	*(*unsafe.Pointer)(v) = m.UnsafePointer()
	e := p.entries.Get().(*entries)
	defer p.release(e)
	for i := range n {
		owed := (n - 1 - i) * least
		if src, err = p.key.decodeLeaving(owed, src, e.key.at, depth); err != nil {
			return nil, err
		}
		if src, err = p.elem.decodeLeaving(owed, src, e.elem.at, depth); err != nil {
			return nil, err
		}
		m.SetMapIndex(e.key.Value, e.elem.Value)
		e.key.SetZero()
		e.elem.SetZero()
	}
	return src, nil
}
