package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// Postgres starts PostgreSQL with the database "postgres". It may still be
// starting up when it first takes connections.
func Postgres(t testing.TB) *Broker {
	t.Helper()
	dir, err := os.MkdirTemp("", "postgres") //nolint:usetesting // another user must reach it
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	b, port, _ := newBroker(t, dir)
	b.Secure = b.Address
	data, password := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	must(t, os.WriteFile(password, []byte(Password), 0o600))
	as := []string{"env"}
	if os.Getuid() == 0 { // PostgreSQL will not run as root.
		finish(t, exec.CommandContext(t.Context(), "chown", "-R", "65534", dir))
		as = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	initdb := exec.CommandContext(t.Context(), as[0], slices.Concat(as[1:], []string{
		Program(t, "initdb"), "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--username=" + User, "--pwfile=" + password, data,
	})...)
	initdb.Dir = dir
	finish(t, initdb)
	// Clients may be in network namespaces that are joined to the server's.
	must(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte("host all all samenet scram-sha-256\n"), 0o600))
	b.run(t, port, as[0], slices.Concat(as[1:], []string{
		Program(t, "postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-l", "-c", "ssl_cert_file=" + b.CA, "-c", "ssl_key_file=" + b.CA,
	})...)
	// Unlike a kill, this also ends the server's children.
	t.Cleanup(func() { b.Stop(syscall.SIGQUIT) })
	return b
}
