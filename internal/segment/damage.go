package segment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/tideway/tideway/internal/blob"
)

// ErrDamaged is wrapped by every error that means a file is not as written.
var ErrDamaged = errors.New("is damaged")

// Blame names the file that an error is about, and says what to do if it is damaged
// or missing. It leaves nil as it is.
func Blame(store blob.Store, name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w or missing: %w", ErrDamaged, fs.ErrNotExist)
	}
	if errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%w; put back a copy of it, or start from a savepoint or checkpoint that does not need it", err)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", blob.Show(store, name), err)
	}
	return err
}

// Load is [Each] for a stored segment, whose bytes it returns.
func Load(ctx context.Context, store blob.Store, name string, f func(b Block, data []byte) error) ([]byte, error) {
	file, err := store.Get(ctx, name, 0, -1)
	if err == nil {
		err = Each(file, f)
	}
	return file, Blame(store, name, err)
}

// A file that people read too stays JSON. Its last object ends in a member that has
// the CRC-32C of all the bytes before it.
const (
	sealForm = `,"checksum":"%08x"}` + "\n"
	sealSize = len(sealForm) - len("%08x") + 8
)

// Seal adds a checksum to JSON text that ends in an object with a member. It writes over text.
func Seal(text []byte) []byte {
	text, _, _ = bytes.CutLast(text, []byte("}"))
	return fmt.Appendf(text, sealForm, crc32.Checksum(text, castagnoli))
}

// Sealed reports whether text is as Seal returned it.
func Sealed(text []byte) bool {
	end := len(text) - sealSize
	return end >= 0 && string(text[end:]) == fmt.Sprintf(sealForm, crc32.Checksum(text[:end], castagnoli))
}
