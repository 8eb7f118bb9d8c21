//go:build unix

package test

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideway/tideway/internal/devcluster"
	"github.com/tideway/tideway/internal/gossip"
	"github.com/tideway/tideway/internal/node"
	"github.com/tideway/tideway/internal/secret"
)

func TestTheClusterChangesUnderAJob(t *testing.T) {
	c := newCluster(t, 1, 2)
	j := c.submit("job", 2)
	undisturbed := func() {
		t.Helper()
		if now := c.advances("job", 0); now.Attempts != j.Attempts {
			t.Fatalf("the job was restarted: %v", now.Failures)
		}
	}
	// Two coordinators join, one of them by a DNS name.
	first := c.Coordinators[0]
	c.start(c.NewCoordinator(devcluster.FreeAddress(t.Context())))
	named := c.NewCoordinator(devcluster.FreeAddress(t.Context()))
	named.Args = append(named.Args, "--advertise", "localhost")
	c.start(named)
	c.env = c.Env()
	c.has(c.tideway("nodes"), named.Name()+` +follower +localhost:`)

	// The first is replaced at another address, and the second at its own.
	first.Kill()
	undisturbed()
	c.tideway("nodes", "remove", first.Name())
	c.start(c.NewCoordinator(devcluster.FreeAddress(t.Context())))
	second := c.Coordinators[1]
	second.Kill()
	c.must(os.RemoveAll(second.Data))
	c.start(second)
	if nodes := c.tideway("nodes"); strings.Count(nodes, "coordinator-") != 3 || strings.Contains(nodes, "down") {
		t.Errorf("want three coordinators up:\n%s", nodes)
	}
	c.refused("there is no coordinator", "nodes", "remove", first.Name())
	undisturbed()

	// A worker that is told to stop hands over, which is no failure.
	c.Worker(j.Attempt.Hosts[0].Name).Stop()
	if j = c.advances("job", j.Attempts); len(j.Failures) > 0 {
		t.Errorf("the hand-over failed: %v", j.Failures)
	}

	// Everything is killed at once.
	rest := slices.Concat(c.Coordinators[1:], c.Workers)
	for _, n := range rest {
		n.Kill()
	}
	c.start(rest...)
	c.advances("job", j.Attempts)
	c.finish("job")
}

func TestEveryPortRefusesTheWrongSecret(t *testing.T) {
	c := newCluster(t, 1, 1)
	worker, workerAddress := c.NewWorker(), devcluster.FreeAddress(t.Context())
	worker.Args = append(worker.Args, "--listen", workerAddress)
	c.start(worker)
	j := c.submit("job", 2)
	address := c.Addresses()[0]
	beside := func(address string, offset int) string {
		other, err := node.Beside(address, offset)
		c.must(err)
		return other
	}

	c.must(secret.Ensure(c.path("wrong")))
	for _, args := range [][]string{
		{"jobs"}, {"worker", "--data", "w", "--join", address},
		{"coordinator", "--data", "c", "--storage", c.Storage(), "--listen", devcluster.FreeAddress(t.Context()), "--join", address},
	} {
		c.refused("holds another secret", append(args, "--secret-file", "wrong")...)
		c.refused("cannot read the cluster's secret", append(args, "--secret-file", "none")...)
	}

	wrong, err := secret.Load(c.path("wrong"))
	c.must(err)
	shuffle := regexp.MustCompile(`listening for peers address=(\S+)`).FindStringSubmatch(c.tideway("logs", "job"))[1]
	for _, port := range []string{address, beside(address, node.RaftPort), workerAddress, shuffle} {
		for _, certificate := range []*tls.Certificate{&wrong.TLS().Certificates[0], {}} {
			// This client would trust anyone, so it is the server that refuses.
			conn, err := (&tls.Dialer{Config: &tls.Config{
				InsecureSkipVerify: true, NextProtos: []string{"h2"},
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
			}}).DialContext(t.Context(), "tcp", port)
			if err == nil {
				c.must(conn.SetReadDeadline(time.Now().Add(patience)))
				_, err = conn.Read(make([]byte, 1))
				_ = conn.Close()
			}
			if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%s let a stranger in: %v", port, err)
			}
		}
	}
	for _, key := range [][]byte{wrong.Key("gossip"), nil} {
		stranger, err := gossip.Start(t.Context(), gossip.Config{Self: gossip.Member{ID: "stranger"}, Bind: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, Key: key})
		c.must(err)
		for _, port := range []string{address, workerAddress} {
			if stranger.Join(beside(port, node.GossipPort)) == nil {
				t.Errorf("the gossip beside %s let a stranger in", port)
			}
		}
		c.must(stranger.Close())
	}
	if now := c.advances("job", 0); now.Attempts != j.Attempts {
		t.Errorf("strangers restarted the job: %v", now.Failures)
	}
}

func TestANodeThatCannotServeIsRefusedWithTheReason(t *testing.T) {
	c := newCluster(t, 1, 0)
	address, free := c.Addresses()[0], devcluster.FreeAddress(t.Context())
	c.refused("address already in use", "coordinator", "--data", "c", "--storage", "elsewhere", "--listen", address)
	c.refused("address already in use", "dev", "--listen", address)
	c.refused("another node is using", "coordinator", "--data", c.Coordinators[0].Data, "--storage", c.Storage(), "--listen", free)
	c.refused("is the data folder of coordinator-", "worker", "--data", "c", "--join", address)
	c.refused("--advertise", "worker", "--data", "w", "--join", address, "--listen", ":0")
	c.refused("is not HOST:PORT", "worker", "--data", "w", "--join", "nowhere")
	c.refused("cannot see the cluster's storage", "coordinator", "--data", "c", "--storage", "elsewhere", "--listen", free, "--join", address)
	c.refused("no majority", "nodes", "remove", c.Coordinators[0].Name())
	c.refused("the cluster has no worker", submitting("job", 1)...)
	c.refused("start one with `tideway dev`", "jobs", "--address", free)

	// To a worker, a folder that is not mounted looks just like this.
	c.must(os.Rename(c.Storage(), c.path("unmounted")))
	c.refused("cannot see the cluster's storage: the marker "+filepath.Join(c.Storage(), "cluster")+" is missing", "worker", "--data", "w", "--join", address)
}
