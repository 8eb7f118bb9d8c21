package broker

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/tideway/tideway/connectors/internal/brokertest"
	"github.com/tideway/tideway/stream/driver"
)

func TestBadURLsAreExplainedWithoutTheirSecrets(t *testing.T) {
	for url, want := range map[string]string{
		"other://host/name":               "is not like",
		"x://me:not-a-real/word@host/a":   "escape",
		"x://me:12/not-a-real@host/a":     "escape",
		"x://me:12?not-a-real@host/a":     "escape",
		"x://me:12#not-a-real@host/a":     "escape",
		"x://host/a?password=not-a-real":  `no setting "password"; it takes guarantee, rate`,
		"x://host/a?guarantee=not-a-real": "exactly-once or at-least-once",
		"x://host/a?rate=-1":              "whole number",
		"x://host/a?rate=1&rate=2":        "given once",
		"x://host/a?ca=missing.pem":       "ca cannot be read",
		"x://host/a?ca=url.go":            "PEM certificates",
		"x://host/a?cert=url.go":          "cert and key",
	} {
		u, err := ParseURL(url, "x://host/name", "x")
		if err == nil {
			u.Delivery()
			u.TLS(false)
			err = u.Done()
		}
		brokertest.Says(t, err, want)
	}
}

func TestAPasswordMayBeInAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	brokertest.Must(t, os.WriteFile(path, []byte("a b\r\n"), 0o600))
	u, err := ParseURL("x://me@host?password_file="+filepath.ToSlash(path), "", "x")
	brokertest.Must(t, err)
	user, password := u.Login()
	brokertest.Equal(t, user+":"+password, "me:a b")
}

func TestAMarkHoldsWhereverChunksAreCut(t *testing.T) {
	const count = 50
	p := driver.NewParcel("id", "lane", 2, count, func(f func(int, []byte) error) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = f(i, []byte{byte(i)})
		}
		return err
	}, nil)
	for mark, first := range map[Mark]int{{1, 99}: 0, {2, 0}: 0, {2, 17}: 17, {2, count}: count, {3, 0}: count} {
		for size := 1; size < 2000; size += 97 {
			next := first
			brokertest.Must(t, Chunks(t.Context(), p, size, func(_ context.Context, c Chunk) error {
				for _, record := range c.Records[c.Written(mark):] {
					brokertest.Equal(t, record, []byte{byte(next)})
					next++
				}
				return nil
			}))
			brokertest.Equal(t, next, count)
		}
	}
}
