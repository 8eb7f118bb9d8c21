//go:build services && linux

package chaos

import (
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/testserver"
)

// A proxy stands between a cluster and its S3 server.
type proxy struct {
	// URL leads through the proxy, and direct past it.
	URL, direct string
	server      http.Handler
	ailment     atomic.Pointer[ailment]
	gate        atomic.Pointer[gate]
}

// An ailment answers a request in the server's place.
type ailment func(w http.ResponseWriter, r *http.Request, server http.Handler)

func newProxy(t testing.TB) *proxy {
	t.Helper()
	p := &proxy{direct: testserver.S3(t)}
	bucket, endpoint, _ := strings.Cut(p.direct, "endpoint=")
	target, err := url.Parse(endpoint)
	must(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	server.ErrorLog = log.New(io.Discard, "", 0) // Its callers get killed.
	front := httptest.NewServer(p)
	t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	p.server, p.URL = server, bucket+"endpoint="+front.URL
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.gate.Load().pass()
	if a := p.ailment.Load(); a != nil {
		(*a)(w, r, p.server)
	} else {
		p.server.ServeHTTP(w, r)
	}
}

func (p *proxy) suffer(a ailment) (heal func()) {
	p.ailment.Store(&a)
	return func() { p.ailment.Store(nil) }
}

func slow(w http.ResponseWriter, r *http.Request, server http.Handler) {
	time.Sleep(time.Duration(rand.Float64() * float64(3*time.Second)))
	server.ServeHTTP(w, r)
}

// flaky refuses some requests, and carries out others but loses the reply.
func flaky(w http.ResponseWriter, r *http.Request, server http.Handler) {
	switch roll := rand.Float64(); {
	case roll < 0.3:
		refuse(w, http.StatusServiceUnavailable, "SlowDown")
	case roll < 0.7:
		server.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		server.ServeHTTP(w, r)
	}
}

func down(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	refuse(w, http.StatusInternalServerError, "InternalError")
}

func full(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if r.Method == http.MethodPut {
		refuse(w, http.StatusInsufficientStorage, "StorageFull")
	} else {
		server.ServeHTTP(w, r)
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	http.Error(w, "<Error><Code>"+code+"</Code><Message>the proxy says "+code+"</Message></Error>", status)
}

// A gate lets some requests pass, and holds up the rest until it is opened. That
// stops a savepoint, rescale or upgrade partway, however quick it is.
type gate struct {
	left           atomic.Int64
	closed, opened chan struct{}
}

func (p *proxy) closeAfter(requests int) (closed <-chan struct{}, open func()) {
	g := &gate{closed: make(chan struct{}), opened: make(chan struct{})}
	g.left.Store(int64(requests))
	p.gate.Store(g)
	return g.closed, sync.OnceFunc(func() { p.gate.Store(nil); close(g.opened) })
}

func (g *gate) pass() {
	if g == nil {
		return
	}
	left := g.left.Add(-1)
	if left == -1 {
		close(g.closed)
	}
	if left < 0 {
		<-g.opened
	}
}

// A disk is a folder with a small file system of its own.
type disk string

const diskSize = 2 << 30

func newDisk(t testing.TB, dir string) disk {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o700))
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+strconv.Itoa(diskSize)))
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return disk(dir)
}

// fill leaves no byte free from one instant to the next, by shrinking the disk.
func (d disk) fill(t testing.TB) (heal func()) {
	t.Helper()
	for {
		var space syscall.Statfs_t
		must(t, syscall.Statfs(string(d), &space))
		if err := d.resize(max(1, int64(space.Blocks-space.Bfree)) * space.Bsize); err != syscall.EINVAL { //nolint:errorlint // It is bare, if more has been written since.
			must(t, err)
			return func() { must(t, d.resize(diskSize)) }
		}
	}
}

func (d disk) resize(bytes int64) error {
	return syscall.Mount("", string(d), "", syscall.MS_REMOUNT, "size="+strconv.FormatInt(bytes, 10))
}

// used returns the bytes that a file or folder takes up. Badger's files are sparse.
func used(path string) (bytes float64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, gone error) error { // It passes on no error.
		if gone == nil {
			bytes += 512 * float64(info.Sys().(*syscall.Stat_t).Blocks)
		}
		return nil
	})
	return bytes
}
