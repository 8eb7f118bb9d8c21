package codec

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

var (
	errShort = fmt.Errorf("the data ends inside a value: %w", io.ErrUnexpectedEOF)
	errDepth = fmt.Errorf("the value is cyclic, or nests more than %d deep", MaxDepth)
)

// unexpected explains why src does not start with the wanted kind of value.
func unexpected(src []byte, want string) error {
	if len(src) == 0 {
		return errShort
	}
	return fmt.Errorf("want %s, found MessagePack code %#02x", want, src[0])
}

// A fieldError says where in a value an error arose.
type fieldError struct {
	path []string // innermost first
	err  error
}

// maxPath keeps the message for a deep value short.
const maxPath = 12

func (e *fieldError) Error() string {
	path := slices.Clone(e.path)
	slices.Reverse(path)
	return fmt.Sprintf("field %s: %v", strings.Join(path, "."), e.err)
}

func (e *fieldError) Unwrap() error { return e.err }

// inField notes that err arose inside the named field.
func inField(name string, err error) error {
	e, ok := errors.AsType[*fieldError](err)
	if !ok {
		return &fieldError{path: []string{name}, err: err}
	}
	if len(e.path) < maxPath {
		e.path = append(e.path, name)
	}
	return err
}
