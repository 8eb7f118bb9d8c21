//go:build unix

package test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tideway/tideway/internal/devcluster"
)

// linkFrom waits for a running command to print a link, and returns its two parts.
func (s *shell) linkFrom(output io.Reader) (page, token string) {
	s.Helper()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if m := regexp.MustCompile(`(http://\S+/)#token=(\S+)$`).FindStringSubmatch(lines.Text()); m != nil {
			return m[1], m[2]
		}
	}
	s.Fatal("no link was printed")
	return "", ""
}

// guarded checks that a dashboard shows its cluster only to the right request.
func (s *shell) guarded(page, token string) {
	s.Helper()
	s.has(s.answers(http.StatusOK, page), "<title>Tideway")
	s.has(s.answers(http.StatusOK, page+"api/cluster", "Authorization", "Bearer "+token), `"state": ?"leader"`)
	for _, topic := range []string{"cluster", "job", "hours", "logs", "letters"} {
		s.answers(http.StatusUnauthorized, page+"api/"+topic+"?token="+token)
		s.answers(http.StatusUnauthorized, page+"api/"+topic, "Authorization", "Bearer 9"+token)
		s.answers(http.StatusForbidden, page+"api/"+topic, "Authorization", "Bearer "+token, "Host", "localhost.example")
	}
	s.answers(http.StatusForbidden, page, "Host", "elsewhere.example")
	s.has(s.answers(http.StatusUnprocessableEntity, page+"api/letters?job=..%2F%ff", "Authorization", "Bearer "+token), "there is no job")
}

func TestEveryCoordinatorAndTheCLIServeTheDashboard(t *testing.T) {
	c := newCluster(t, 3, 1)
	c.submit("job", 1, "--password", "hunter22")
	for _, n := range c.Coordinators {
		page, token := c.linkFrom(strings.NewReader(c.tideway("dashboard", "--address", n.Address)))
		c.guarded(page, token)
		for _, topic := range []string{"job", "logs"} {
			if text := c.answers(http.StatusOK, page+"api/"+topic+"?job=job", "Authorization", "Bearer "+token); strings.Contains(text, "hunter22") || !strings.Contains(text, "***") {
				t.Errorf("the password is not masked in %s", text)
			}
		}
		if page != "http://"+n.Address+"/" || strings.Contains(string(n.Log()), token) {
			t.Errorf("%s has its page at %s, and logged:\n%s", n.Address, page, n.Log())
		}
	}
	c.refused("a minute or more", "dashboard", "--valid", "0s")

	relay := c.command("tideway", "dashboard", "--port", "0")
	printed, err := relay.StdoutPipe()
	c.must(err)
	c.must(relay.Start())
	c.guarded(c.linkFrom(printed))
	c.must(relay.Process.Signal(os.Interrupt))
	c.must(relay.Wait())
}

func TestDevPrintsItsDashboardsLink(t *testing.T) {
	s := newShell(t)
	dev := s.command("tideway", "dev", "--listen", devcluster.FreeAddress(t.Context()), "--secret-file", "secret")
	printed, err := dev.StderrPipe()
	s.must(err)
	s.must(dev.Start())
	s.guarded(s.linkFrom(printed))
	s.must(dev.Process.Signal(os.Interrupt))
	s.must(dev.Wait())
}
