//go:build services

package test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/testserver"
)

func TestAClusterKeepsEverythingInS3AndShowsNoKey(t *testing.T) {
	s, bucket := newShell(t), testserver.S3(t)
	s.storage = blob.Join(bucket, "cluster")
	c := s.cluster("cluster", 1, 2)
	j := c.submit("job", 2)
	c.Worker(j.Attempt.Hosts[0].Name).Kill()
	c.advances("job", j.Attempts)
	shown := c.tideway("savepoint", "job", "--to", blob.Join(bucket, "saved"))
	shown += c.refused("already holds a savepoint", "stop", "job", "--to", blob.Join(bucket, "saved"))
	savepoint := strings.TrimSpace(c.tideway("stop", "job"))
	shown += savepoint + c.tideway("status", "job") + c.tideway("status", "job", "--json") + c.tideway("checkpoints", "job") + c.tideway("logs", "job")
	for _, n := range c.Nodes() {
		shown += string(n.Log())
	}
	location, err := url.Parse(bucket)
	s.must(err)
	key, _ := location.User.Password()
	if key == "" || strings.Contains(shown, key) {
		t.Errorf("the key %q shows in:\n%s", key, shown)
	}
	c.Close()

	// What stop printed opens with the keys from the environment.
	c.env = []string{"AWS_ACCESS_KEY_ID=" + location.User.Username(), "AWS_SECRET_ACCESS_KEY=" + key}
	c.write("job.gate", "")
	c.run("probe", append(probe("job")[1:], "--from", savepoint)...)
	c.exact("job")
}
