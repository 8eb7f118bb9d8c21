package secret

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func made(t *testing.T) *Secret {
	t.Helper()
	path := filepath.Join(t.TempDir(), "new", "secret")
	if err := Ensure(path); err != nil {
		t.Fatal(err)
	}
	s, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyHoldersOfTheSameSecretShakeHands(t *testing.T) {
	ours := made(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	for name, admitted := range map[string]bool{"same": true, "other": false} {
		theirs := made(t)
		if admitted {
			if theirs, err = New(ours.Bytes()); err != nil {
				t.Fatal(err)
			}
		}
		checked := make(chan error)
		go func() { checked <- theirs.Check(t.Context(), listener.Addr().String()) }()
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		server, client := tls.Server(conn, ours.TLS()).HandshakeContext(t.Context()), <-checked
		_ = conn.Close()
		if (server == nil) != admitted || (client == nil) != admitted || errors.Is(client, ErrWrong) == admitted {
			t.Errorf("%s secret: the server said %v, and the client %v", name, server, client)
		}
	}
}

func TestAWeakSecretFileIsRefused(t *testing.T) {
	for want, file := range map[string]struct {
		size int
		mode os.FileMode
	}{"from 32 random bytes": {31, 0o600}, "give it mode 600": {64, 0o640}} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := errors.Join(os.WriteFile(path, make([]byte, file.size), 0o600), os.Chmod(path, file.mode), Ensure(path)); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSecretsInArgumentsAreHidden(t *testing.T) {
	for given, want := range map[string]string{
		"--password|hunter2|--user|ann":                       "--password|***|--user|ann",
		"-db-pass=hunter2|--api-key=a=b":                      "-db-pass=***|--api-key=***",
		"--no-auth|--token|hunter2":                           "--no-auth|--token|***",
		"--db|postgres://ann:p@ss@db:5432/shop?sslmode=off":   "--db|postgres://ann:***@db:5432/shop?sslmode=off",
		"--out=s3://KEY:ab/cd@bucket/x?credentials=role":      "--out=s3://KEY:***@bucket/x?credentials=role",
		"--nats=nats://t0ken@host":                            "--nats=nats://***@host",
		"https://host/hook?access_token=abc&page=2":           "https://host/hook?access_token=***&page=2",
		"--dsn|host=db password='two words' user=ann":         "--dsn|host=db password=*** user=ann",
		"--header|Authorization: Bearer abc.def":              "--header|Authorization: Bearer ***",
		"--key|page|--author|ann|--bypass=yes|http://h:80/a/": "--key|page|--author|ann|--bypass=yes|http://h:80/a/",
	} {
		if got := strings.Join(HideArgs(strings.Split(given, "|")), "|"); got != want {
			t.Errorf("%s is shown as %s, want %s", given, got, want)
		}
	}
}

func TestAJobCannotRepeatItsSecrets(t *testing.T) {
	r := NewRedactor([]string{"--password", `hun"ter2`, "--db", "postgres://ann:open%20sesame@db/shop", "--token=1234"})
	if got, want := r.Text(`hun"ter2 and open sesame were refused`), "*** and *** were refused"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := string(r.JSON([]byte(`{"error":"bad hun\"ter2","records":1234}`))), `{"error":"bad ***","records":1234}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
