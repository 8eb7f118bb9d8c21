//go:build unix

package test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/wire"
)

var outage = flag.Duration("outage", 0, "how much longer to keep a receiver down, once its sender has met that")

// values returns a field of each row in a sink's folder, in the order of the files' names.
func (s *shell) values(folder, field string) (values []int) {
	s.Helper()
	names, err := filepath.Glob(s.path(folder, "part-*"))
	s.must(err)
	for _, name := range names {
		text, err := os.ReadFile(name)
		s.must(err)
		for line := range bytes.Lines(text) {
			var fields map[string]json.RawMessage
			var n int
			s.must(json.Unmarshal(line, &fields))
			s.must(json.Unmarshal(fields[field], &n))
			values = append(values, n)
		}
	}
	return values
}

// counted expects the numbers from 0 up to a count, each once and in order.
func (s *shell) counted(numbers []int, count int) {
	s.Helper()
	for i, n := range numbers {
		if n != i {
			s.Fatalf("number %d of %d is %d", i, len(numbers), n)
		}
	}
	if len(numbers) != count {
		s.Fatalf("there are %d numbers, want %d", len(numbers), count)
	}
}

// background starts a program that is killed with the test, at the latest.
func (s *shell) background(stderr io.Writer, program string, args ...string) *exec.Cmd {
	s.Helper()
	cmd := s.command(program, args...)
	cmd.Stderr = stderr
	s.must(cmd.Start())
	s.Cleanup(func() { kill(cmd) })
	return cmd
}

func kill(cmd *exec.Cmd) {
	_, _ = cmd.Process.Kill(), cmd.Wait() // It may have ended already.
}

// interrupt presses Ctrl-C, and expects the run to be suspended.
func (s *shell) interrupt(cmd *exec.Cmd) {
	s.Helper()
	s.must(cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		s.Fatalf("after Ctrl-C it ended with %v", err)
	}
}

// A hook takes page views, each of which names its log and its line, once it is up.
type hook struct {
	mu      sync.Mutex
	upSince time.Time
	// lines has, by log, those that came with a new key.
	lines        map[int][]int
	keys         map[string]bool
	calls, early int
}

func (h *hook) handler(perSecond float64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var view struct{ Page string }
		var log, line int
		err := json.NewDecoder(r.Body).Decode(&view)
		if err == nil {
			_, err = fmt.Sscanf(view.Page, "/%d/%d", &log, &line)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if err != nil || h.upSince.IsZero() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		// Each process starts with 10 ms' worth, and a slow machine only lowers the rate.
		if h.calls++; float64(h.calls) > perSecond*(time.Since(h.upSince).Seconds()+0.05) {
			h.early++
		}
		if key := r.Header.Get("Idempotency-Key"); !h.keys[key] {
			h.keys[key], h.lines[log] = true, append(h.lines[log], line)
		}
	}
}

func (h *hook) taken() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.keys)
}

func TestPageviewsCountsWhileItsWebhookIsDownAndThenSendsEveryViewThroughAWorkersDeath(t *testing.T) {
	const logs, lines, perSecond = 4, 1000, 1000
	c, h := newCluster(t, 1, 3), &hook{lines: map[int][]int{}, keys: map[string]bool{}}
	server := httptest.NewServer(h.handler(perSecond))
	defer server.Close()
	for log := range logs {
		var text []byte
		for line := range lines {
			text = fmt.Appendf(text, "{\"visitTimestamp\":%q,\"page\":\"/%d/%d\"}\n", time.Unix(int64(1e9+line), 0).UTC().Format(time.RFC3339), log, line)
		}
		c.write(fmt.Sprint(log, ".log"), string(text))
	}
	c.tideway("submit", binary("pageviews"), "--name", "job", "--parallelism", "4", "--checkpoint-interval", "100ms", "--",
		"--input", c.path("*.log"), "--output", c.path("counts"), "--webhook", server.URL, "--webhook-rate", fmt.Sprint(perSecond))
	c.eventually("all the counts", func() bool { return len(c.values("counts", "views")) == logs*lines })
	c.eventually("the outage to show", func() bool { return strings.Contains(c.tideway("why", "job"), "503 Service Unavailable") })
	time.Sleep(*outage)

	h.mu.Lock()
	h.upSince = time.Now()
	h.mu.Unlock()
	c.eventually("some views", func() bool { return h.taken() > lines })
	c.leadOf("job").Kill()
	c.tideway("wait", "job")
	server.Close()
	for log := range logs {
		c.counted(h.lines[log], lines)
	}
	if counts := c.values("counts", "views"); h.early > 0 || len(counts) != logs*lines {
		t.Errorf("%d of %d calls came ahead of the rate limit, and there are %d counts", h.early, h.calls, len(counts))
	}
	t.Logf("%d calls for %d views, in %d attempts", h.calls, logs*lines, c.job("job").Attempts)
}

// leadOf returns the worker that runs a job's first process.
func (c *cluster) leadOf(job string) *devcluster.Node {
	c.Helper()
	j := c.until(job, func(j *wire.Job) bool { return j.State == wire.Job_RUNNING })
	return c.Worker(j.Attempt.Hosts[0].Name)
}

func TestARelayToAWebSocketThatStartsLaterLosesNothing(t *testing.T) {
	const count = 20_000
	s := newShell(t)
	s.write("in.jsonl", s.run("relay", "--from", fmt.Sprint("generate://?count=", count), "--to", "-"))
	s.write("token", "secret\n")
	url := "ws://" + devcluster.FreeAddress(t.Context())
	said, stderr, err := os.Pipe()
	s.must(err)
	defer said.Close()
	sender := s.background(stderr, "relay", "--from", "in.jsonl", "--to", url, "--to-token-file", "token", "--to-rate", "10000")
	s.must(stderr.Close())
	for lines := bufio.NewScanner(said); lines.Scan() && !strings.Contains(lines.Text(), "the sink is failing"); {
	}
	time.Sleep(*outage)

	receiving := []string{"--from", url, "--listen", "--from-token-file", "token", "--to", "out", "--storage", "receiver", "--checkpoint-interval", "50ms"}
	receiver := s.background(nil, "relay", receiving...)
	s.eventually("some messages", func() bool { found, _ := filepath.Glob(s.path("receiver/*/outbox/[0-9]*")); return len(found) > 0 })
	kill(receiver)
	var summary strings.Builder
	receiver = s.background(&summary, "relay", receiving...)
	s.must(sender.Wait())
	// What the kill left unconfirmed came twice.
	distinct := func() []int { return slices.Compact(slices.Sorted(slices.Values(s.values("out", "n")))) }
	s.eventually("every message", func() bool { return len(distinct()) >= count })
	s.interrupt(receiver)
	s.counted(distinct(), count)
	s.has(summary.String(), `from gaps 1`)
}

// A poster sends numbered records from several connections, each until it is acknowledged.
type poster struct {
	next, acknowledged atomic.Int64
	enough             atomic.Bool
	posting            sync.WaitGroup
}

func (s *shell) post(url string) *poster {
	p := new(poster)
	send := func(ctx context.Context, n int64) bool {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"n":%d}`, n)))
		if err != nil {
			return false
		}
		request.Header.Set("Idempotency-Key", fmt.Sprint(n))
		answer, err := http.DefaultClient.Do(request)
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusNoContent
	}
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.Cleanup(func() { cancel(); p.posting.Wait() })
	for range 2 * http.DefaultMaxIdleConnsPerHost {
		p.posting.Go(func() {
			for !p.enough.Load() && ctx.Err() == nil {
				for n := p.next.Add(1) - 1; !send(ctx, n) && ctx.Err() == nil; {
					time.Sleep(10 * time.Millisecond)
				}
				p.acknowledged.Add(1)
			}
		})
	}
	return p
}

// more waits for more records to be acknowledged.
func (p *poster) more(s *shell) {
	s.Helper()
	before := p.acknowledged.Load()
	s.eventually("acknowledgements", func() bool { return p.acknowledged.Load() > before+100 })
}

func (p *poster) finish() (count int) {
	p.enough.Store(true)
	p.posting.Wait()
	return int(p.next.Load())
}

func TestEveryAcknowledgedRecordAppearsOnceThroughKillsARescaleAndASavepoint(t *testing.T) {
	c := newCluster(t, 1, 3)
	url := "http://" + devcluster.FreeAddress(t.Context())
	submit := func(name string, flags ...string) {
		c.tideway(slices.Concat([]string{"submit", binary("relay"), "--name", name, "--parallelism", "2", "--checkpoint-interval", "100ms"},
			flags, []string{"--from", url, "--to", c.path("out")})...)
	}
	submit("first", "--", "--rate", "100") // which leaves records unread in the journal
	p := c.post(url)
	for _, parallelism := range []string{"4", "3"} {
		p.more(c.shell)
		victim, attempts := c.leadOf("first"), c.job("first").Attempts
		victim.Kill()
		c.advances("first", attempts)
		c.start(victim)
		c.tideway("rescale", "first", parallelism)
	}
	p.more(c.shell)
	savepoint := strings.TrimSpace(c.tideway("stop", "first"))
	submit("second", "--from", savepoint, "--")
	p.more(c.shell)
	count := p.finish()
	c.tideway("stop", "second", "--drain")
	c.counted(slices.Sorted(slices.Values(c.values("out", "n"))), count)
}

func TestEveryAcknowledgedRecordAppearsOnceThroughKillsOfADirectRun(t *testing.T) {
	s := newShell(t)
	url := "http://" + devcluster.FreeAddress(t.Context())
	p := s.post(url)
	start := func(parallelism int) *exec.Cmd {
		run := s.background(nil, "relay", "--from", url, "--to", "out", "--checkpoint-interval", "20ms", "--parallelism", fmt.Sprint(parallelism))
		p.more(s)
		return run
	}
	for i := range 8 {
		kill(start(1 + i%3))
	}
	s.interrupt(start(4))
	last := start(2)
	count := p.finish()
	s.eventually("every record", func() bool { return len(s.values("out", "n")) >= count })
	s.interrupt(last)
	s.counted(slices.Sorted(slices.Values(s.values("out", "n"))), count)
}
