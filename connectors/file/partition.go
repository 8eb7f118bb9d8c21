package file

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tideway/tideway/connectors/internal/framing"
)

const (
	// The limits of a folder's name and of a partition's path, once escaped.
	// They leave room within what file systems and S3 take.
	maxFolder, maxPartition = 255, 700
	// emptyFolder stands for "". No other name escapes to it.
	emptyFolder = "(empty)"
	// groupBytes bounds the records that a delivery holds in memory.
	groupBytes = 16 << 20
)

// appendPartition appends each folder's escaped name and a "/", then a zero byte.
func appendPartition(dst []byte, folders []string) ([]byte, error) {
	start := len(dst)
	for _, name := range folders {
		at := len(dst)
		dst = append(appendEscaped(dst, name), '/')
		if len(dst)-at-1 > maxFolder || len(dst)-start > maxPartition {
			return dst, fmt.Errorf("the partition %.60q is too long: a folder's name may take %d bytes and all of them %d, once escaped",
				strings.Join(folders, "/"), maxFolder, maxPartition)
		}
	}
	return append(dst, 0), nil
}

// appendEscaped makes a name that is a single, visible folder on every system.
func appendEscaped(dst []byte, name string) []byte {
	if name == "" {
		return append(dst, emptyFolder...)
	}
	for i, c := range []byte(name) {
		plain := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("-_.=", c) >= 0
		switch {
		case !plain,
			i == 0 && (c == '.' || c == '_' || isDevice(name) || strings.HasPrefix(name, partPrefix)),
			c == '.' && (i == len(name)-1 || name[i:] == ".tmp"):
			const hex = "0123456789ABCDEF"
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// isDevice reports whether Windows keeps a name for itself.
func isDevice(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	if len(stem) == 4 && '0' <= stem[3] && stem[3] <= '9' {
		return strings.EqualFold(stem[:3], "com") || strings.EqualFold(stem[:3], "lpt")
	}
	return len(stem) == 3 && slices.Contains([]string{"con", "prn", "aux", "nul"}, strings.ToLower(stem))
}

func cutPartition(stored []byte) (folder, record []byte) {
	if len(stored) > 0 && stored[0] == 0 {
		return nil, stored[1:]
	}
	folder, record, _ = bytes.Cut(stored, []byte{0})
	return folder, record
}

// eachPartition calls write with the records of each folder, in their order. It
// goes over them once for each limit bytes, however many folders there are.
func eachPartition(stored framing.Records, limit int, write func(folder string, records framing.Records) error) error {
	sizes := map[string]*int{}
	var last string
	var size *int // of last
	err := stored(func(_ int, s []byte) error {
		if folder, _ := cutPartition(s); size == nil || string(folder) != last {
			if last, size = string(folder), sizes[string(folder)]; size == nil {
				size = new(int)
				sizes[last] = size
			}
		}
		*size += len(s)
		return nil
	})
	for folders := slices.Sorted(maps.Keys(sizes)); len(folders) > 0 && err == nil; {
		n, total := 1, *sizes[folders[0]]
		for ; n < len(folders) && total+*sizes[folders[n]] <= limit; n++ {
			total += *sizes[folders[n]]
		}
		if n == 1 {
			err = write(folders[0], only(folders[0], stored))
		} else {
			err = writeGroup(folders[:n], stored, write)
		}
		folders = folders[n:]
	}
	return err
}

func only(want string, stored framing.Records) framing.Records {
	return func(f func(int, []byte) error) error {
		return stored(func(i int, s []byte) error {
			if folder, record := cutPartition(s); string(folder) == want {
				return f(i, record)
			}
			return nil
		})
	}
}

// writeGroup gathers the records of several folders in memory, and writes them.
func writeGroup(folders []string, stored framing.Records, write func(string, framing.Records) error) error {
	group := make(map[string]*pile, len(folders))
	for _, folder := range folders {
		group[folder] = new(pile)
	}
	err := stored(func(_ int, s []byte) error {
		folder, record := cutPartition(s)
		if p := group[string(folder)]; p != nil {
			p.data = append(p.data, record...)
			p.ends = append(p.ends, len(p.data))
		}
		return nil
	})
	for i := 0; i < len(folders) && err == nil; i++ {
		err = write(folders[i], group[folders[i]].each)
	}
	return err
}

// A pile is records laid end to end.
type pile struct {
	data []byte
	ends []int
}

func (p *pile) each(f func(int, []byte) error) error {
	start := 0
	for i, end := range p.ends {
		if err := f(i, p.data[start:end]); err != nil {
			return err
		}
		start = end
	}
	return nil
}
