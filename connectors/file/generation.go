package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tideway/tideway/connectors/internal/framing"
)

// headBytes is how much of its start tells one generation from another.
const headBytes = 4 << 10

// errRotating says that a log's files moved while they were looked at.
var errRotating = errors.New("the log is being rotated")

var (
	numbered = regexp.MustCompile(`^(.+)\.\d+$`)
	dated    = regexp.MustCompile(`^(.+?)[-._](?:19|20)\d\d-?[01]\d-?[0-3]\d(?:[-._T:]?\d+)*(\.[^.]+)?$`)
	crcTable = crc64.MakeTable(crc64.ECMA)
)

// logName returns the name that a file has, or had, as the live file of its
// log: app.log for app.log.1, app.log-20260102.gz and app-2026-01-02.log.
func logName(name string) (log string, isDated bool) {
	if c := compressionOf(name); c != nil {
		name = name[:len(name)-len(c.ext)]
	}
	if m := dated.FindStringSubmatch(name); m != nil {
		return m[1] + m[2], true
	}
	if m := numbered.FindStringSubmatch(name); m != nil {
		return m[1], false
	}
	return name, false
}

// generations lists the files of a log that hold anything, oldest first.
func generations(log string) ([]fs.FileInfo, error) {
	dir, live := filepath.Split(log)
	entries, err := os.ReadDir(cmp.Or(dir, "."))
	if err != nil {
		return nil, err
	}
	var all []fs.FileInfo
	for _, e := range entries {
		stem := strings.TrimSuffix(e.Name(), filepath.Ext(e.Name()))
		compressing := compressionOf(e.Name()) != nil && slices.ContainsFunc(all, func(g fs.FileInfo) bool { return g.Name() == stem })
		if name, _ := logName(e.Name()); name != live || compressing {
			continue
		}
		info, err := os.Stat(dir + e.Name())
		if errors.Is(err, fs.ErrNotExist) && e.Type() != fs.ModeSymlink {
			return nil, errRotating
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// A link such as app.log may lead to the newest dated file.
		if err == nil && info.Mode().IsRegular() && info.Size() > 0 && !slices.ContainsFunc(all, sameFile(info)) {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b fs.FileInfo) int { return compareAge(a, b, live) })
	return all, nil
}

func sameFile(a fs.FileInfo) func(fs.FileInfo) bool {
	return func(b fs.FileInfo) bool { return os.SameFile(a, b) }
}

// compareAge trusts a date in a name over the file's time, which compressing
// may change. Numbers only break ties, since some rotators count up and some down.
func compareAge(a, b fs.FileInfo, live string) int {
	_, aDated := logName(a.Name())
	_, bDated := logName(b.Name())
	switch {
	case a.Name() == live:
		return 1
	case b.Name() == live:
		return -1
	case aDated && bDated:
		return cmp.Or(cmp.Compare(digits(a.Name()), digits(b.Name())), a.ModTime().Compare(b.ModTime()))
	}
	an, bn := digits(a.Name()), digits(b.Name())
	return cmp.Or(a.ModTime().Compare(b.ModTime()), len(bn)-len(an), cmp.Compare(bn, an))
}

// digits returns the numbers in a name, padded so that they sort as text.
func digits(name string) (key string) {
	for _, number := range strings.FieldsFunc(name, func(r rune) bool { return r < '0' || r > '9' }) {
		key += strings.Repeat("0", max(0, 20-len(number))) + number
	}
	return key
}

// A generation is one open file of a log. It is known by its first bytes, which
// last through renaming, copying and compressing as no inode does.
type generation struct {
	file *os.File
	info fs.FileInfo
	head []byte
}

// openGeneration opens the very file that was listed.
func openGeneration(log string, listed fs.FileInfo) (*generation, error) {
	file, err := os.Open(filepath.Join(filepath.Dir(log), listed.Name()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errRotating
	} else if err != nil {
		return nil, err
	}
	g := &generation{file: file}
	if g.info, err = file.Stat(); err == nil {
		err = g.refresh()
	}
	if err == nil && !os.SameFile(g.info, listed) {
		err = errRotating
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return g, nil
}

// refresh reads the head again, and fails if the file was emptied and begun anew.
func (g *generation) refresh() error {
	start := content(g.info.Name(), io.NewSectionReader(g.file, 0, math.MaxInt64))
	head, err := io.ReadAll(io.LimitReader(start, headBytes))
	if err != nil {
		return fmt.Errorf("reading %s: %s", g.file.Name(), err.Error())
	}
	if !bytes.HasPrefix(head, g.head) {
		return errRotating
	}
	g.head = head
	return nil
}

// A fingerprint is the checksum of a generation's first n bytes.
type fingerprint struct {
	n   int
	sum uint64
}

func fingerprintOf(head []byte) fingerprint {
	return fingerprint{len(head), crc64.Checksum(head, crcTable)}
}

func (f fingerprint) matches(head []byte) bool {
	return len(head) >= f.n && fingerprintOf(head[:f.n]) == f
}

// A feed is a generation's content, which has no end until last is set.
type feed struct {
	*generation
	in   io.Reader
	last bool
}

func (f *feed) Read(p []byte) (int, error) {
	n, err := f.in.Read(p)
	if err != nil && err != io.EOF {
		return n, fmt.Errorf("reading %s: %s", f.file.Name(), err.Error())
	}
	if compressionOf(f.info.Name()) == nil {
		// Checked after reading: the bytes count only if the file is still the same one.
		if err := f.refresh(); err != nil {
			return 0, err
		}
	}
	if err != nil && !f.last {
		err = framing.ErrWait
	}
	return n, err
}

func (f *feed) seekable() io.Reader {
	if seeker, ok := f.in.(io.Seeker); ok {
		return struct {
			io.Reader
			io.Seeker
		}{f, seeker}
	}
	return f
}
