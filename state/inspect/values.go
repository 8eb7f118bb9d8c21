package inspect

import (
	"bytes"
	"encoding/json"

	"github.com/tinylib/msgp/msgp"

	"github.com/tideway/tideway/internal/codec"
)

// cut splits the first MessagePack value off src.
func cut(src []byte) (value, rest []byte, err error) {
	rest, err = codec.Skip(src)
	if err != nil {
		return nil, nil, err
	}
	return src[:len(src)-len(rest)], rest, nil
}

// tuple returns the n members of an encoded struct.
func tuple(src []byte, n int) ([][]byte, error) {
	count, src, err := msgp.ReadArrayHeaderBytes(src)
	if err != nil || int(count) != n {
		return nil, errMalformed
	}
	members := make([][]byte, n)
	for i := 0; i < n && err == nil; i++ {
		members[i], src, err = cut(src)
	}
	return members, err
}

func toJSON(schema *codec.Schema, value []byte) (json.RawMessage, error) {
	text, _, err := schema.AppendJSON(nil, value)
	return text, err
}

// marshal is json.Marshal, but leaves <, > and & as users wrote them.
func marshal[T any](v T) (json.RawMessage, error) {
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	err := out.Encode(v)
	return bytes.TrimSpace(text.Bytes()), err
}
