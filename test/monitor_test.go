//go:build unix

package test

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/wire"
)

// fetch gets a URL, with headers as pairs of name and value. The code is 0 if nothing answers.
func (s *shell) fetch(url string, headers ...string) (code int, body string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, url, nil)
	s.must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(text)
}

func (s *shell) answers(want int, url string, headers ...string) string {
	s.Helper()
	code, body := s.fetch(url, headers...)
	if code != want {
		s.Fatalf("%s gave %d, want %d: %.500s", url, code, want, body)
	}
	return body
}

func (s *shell) comesToAnswer(want int, url string) {
	s.Helper()
	s.eventually(url+" to be "+http.StatusText(want), func() bool { return first(s.fetch(url)) == want })
}

// scrape waits for metrics that match some patterns, and holds them to Prometheus's conventions.
func (s *shell) scrape(address string, patterns ...string) (text string) {
	s.Helper()
	for _, pattern := range patterns {
		s.eventually(pattern, func() bool {
			_, text = s.fetch("http://" + address + "/metrics")
			return regexp.MustCompile("(?m)^" + pattern).MatchString(text)
		})
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		s.Errorf("the metrics of %s: %v %v", address, problems, err)
	}
	manual, err := os.ReadFile("../docs/monitoring.md")
	s.must(err)
	for _, name := range regexp.MustCompile(`# TYPE tideway_(\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			s.Errorf("the manual lacks the metric %s", name[1])
		}
	}
	return text
}

func (s *shell) isProfile(data string, of string) {
	s.Helper()
	plain, err := gzip.NewReader(strings.NewReader(data))
	s.must(err)
	if text, err := io.ReadAll(plain); err != nil || !strings.Contains(string(text), of) {
		s.Errorf("the profile has no %q (%v)", of, err)
	}
}

func (s *shell) isJSONLog(log string) {
	s.Helper()
	for line := range strings.Lines(log) {
		var record struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Level == "" {
			s.Errorf("this is no record: %s", line)
		}
	}
}

// private is in every key, split and error of the shop, when it is hostile.
const private = "PRIVATE"

// shopMetrics are the same on a cluster and in a direct run.
var shopMetrics = []string{
	`tideway_records_read_total\{job_name="shop",step="orders"\} [1-9]`,
	`tideway_user_events_total\{counter="large \\"orders\\"",job_name="shop"\} [1-9]`,
	`tideway_dead_letters_total\{job_name="shop",step="<img.*"\} [1-9]`,
	`tideway_task_hot_key_ratio\{job_name="shop",step="<img.*",task="."\} (1|0\.\d)`,
	`tideway_sink_breaker_open\{job_name="shop",step="alerts",task="."\} 1`,
	`tideway_checkpoint_duration_seconds\{job_name="shop"\} `,
	`go_goroutines [1-9]`,
}

func TestNodesAreMonitored(t *testing.T) {
	c := newCluster(t, 1, 0)
	coordinator, address := c.Coordinators[0], c.Addresses()[0]
	coordinator.Stop()
	before := len(coordinator.Log())
	c.NewWorker()
	c.NewWorker()
	for _, n := range c.Nodes() {
		n.Args = append(n.Args, "--log-format", "json", "--verbose")
	}
	c.start(c.Nodes()...)
	c.tideway("submit", binary("shop"), "--parallelism", "2", "--checkpoint-interval", "100ms", "--", "--hostile")

	text := c.scrape(address, append(shopMetrics, `tideway_job_state\{job_name="shop",state="running"\} 1`, `tideway_cluster_used_slots 2`, `tideway_raft_leader 1`)...)
	if strings.Contains(text, private) {
		t.Errorf("the metrics show users' data:\n%s", text)
	}
	list, err := c.Client.Nodes(t.Context(), nil)
	c.must(err)
	for _, n := range list.Nodes {
		c.comesToAnswer(http.StatusOK, "http://"+n.Address+"/readyz")
		c.answers(http.StatusForbidden, "http://"+n.Address+"/metrics", "Host", "elsewhere.example")
		for _, path := range []string{"/debug/vars", "/debug/requests", "/debug/pprof/heap"} {
			c.answers(http.StatusNotFound, "http://"+n.Address+path)
		}
		if n.Role == wire.WorkerRole {
			c.scrape(n.Address, `tideway_worker_processes 1`, `tideway_job_process_goroutines\{job_name="shop"\} [1-9]`, `tideway_job_process_open_fds\{job_name="shop"\} [1-9]`)
		}
	}

	for kind, of := range map[string]string{"cpu": "nanoseconds", "heap": "inuse_space", "goroutine": "runtime/process.Serve"} {
		files := strings.Fields(c.tideway("profile", "shop", "--kind", kind, "--duration", "100ms", "--dir", "profiles"))
		if len(files) != 2 {
			t.Fatalf("two processes gave the profiles %q", files)
		}
		c.isProfile(string(first(os.ReadFile(c.path(files[1])))), of)
	}
	c.refused("choose one of cpu", "profile", "shop", "--kind", "soul")
	c.refused("up to 5m", "profile", "shop", "--duration", "1h")
	c.has(c.tideway("logs", "shop"), `"level":"WARN","msg":"the sink is failing`)
	c.tideway("cancel", "shop")
	c.refused("no process to profile", "profile", "shop")
	c.scrape(address, `tideway_job_state\{job_name="shop",state="cancelled"\} 1`)

	coordinator.Stop()
	worker := "http://" + list.Nodes[1].Address
	c.comesToAnswer(http.StatusServiceUnavailable, worker+"/readyz")
	c.answers(http.StatusOK, worker+"/healthz")
	log := string(coordinator.Log()[before:]) + string(c.Workers[0].Log())
	c.isJSONLog(log)
	c.has(log, `"msg":"entering leader state","library":"raft","leader":"Node at`, `"library":"memberlist"`)
}

func TestOnlyTheLeaderCountsJobsAndAMinorityIsNotReady(t *testing.T) {
	c := newCluster(t, 3, 0)
	c.eventually("one leader among three", func() bool {
		var all string
		for _, address := range c.Addresses() {
			all += c.scrape(address, `tideway_raft_has_leader 1`)
		}
		return strings.Count(all, "\ntideway_cluster_workers 0") == 1
	})
	survivor := "http://" + c.Addresses()[0]
	c.comesToAnswer(http.StatusOK, survivor+"/readyz")
	link := c.tideway("dashboard")
	c.Coordinators[1].Kill()
	c.Coordinators[2].Kill()
	c.comesToAnswer(http.StatusServiceUnavailable, survivor+"/readyz")
	c.answers(http.StatusOK, survivor+"/healthz")
	page, token := c.linkFrom(strings.NewReader(link))
	c.has(c.answers(http.StatusServiceUnavailable, page+"api/cluster", "Authorization", "Bearer "+token), "No leader answers")
}

func TestADirectRunIsMonitoredWhenAsked(t *testing.T) {
	s := newShell(t)
	const token = "a-token-that-is-long-enough"
	address := devcluster.FreeAddress(t.Context())
	s.env = []string{"TIDEWAY_PROFILE_TOKEN=" + token}
	var log strings.Builder
	run := s.command("shop", "--hostile", "--parallelism", "2", "--checkpoint-interval", "100ms", "--metrics", address, "--log-format", "json", "--mend", "mended")
	run.Stderr = &log
	s.must(run.Start())
	if text := s.scrape(address, shopMetrics...); strings.Contains(text, private) {
		t.Errorf("the metrics show users' data:\n%s", text)
	}
	s.answers(http.StatusOK, "http://"+address+"/readyz")

	as := func(password string) []string {
		r := http.Request{Header: http.Header{}}
		r.SetBasicAuth("", password)
		return []string{"Authorization", r.Header.Get("Authorization")}
	}
	profiles := "http://" + address + "/debug/pprof/"
	s.answers(http.StatusUnauthorized, profiles+"heap")
	s.answers(http.StatusUnauthorized, profiles+"heap", as("wrong")...)
	s.answers(http.StatusBadRequest, profiles+"cpu?seconds=9999", as(token)...)
	s.isProfile(s.answers(http.StatusOK, profiles+"cpu?seconds=0.1", as(token)...), "nanoseconds")
	for flag, want := range map[string]string{"--metrics=" + address: "give a free HOST:PORT", "--log-format=xml": "want text or json"} {
		_, said, _ := s.try("shop", flag)
		s.has(said, want)
	}

	s.write("mended", "")
	s.scrape(address, `tideway_sink_breaker_open\{job_name="shop",step="alerts",task="0"\} 0`)
	s.must(run.Process.Signal(os.Interrupt))
	if _ = run.Wait(); run.ProcessState.ExitCode() != 130 || strings.Contains(log.String(), token) {
		t.Errorf("it ended with %v:\n%s", run.ProcessState, &log)
	}
	s.isJSONLog(log.String())
	s.has(log.String(), `"msg":"suspended".*"read":\{"orders":\d+,"payments":\d+`)
}
