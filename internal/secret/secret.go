// Package secret turns a cluster's one secret into its keys, and keeps the
// secrets in job arguments and URLs out of sight.
package secret

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

const (
	minSize, maxSize = 32, 1 << 20
	// serverName stands for every node: holding the secret is the only identity.
	serverName = "tideway"
)

// ErrWrong is wrapped by the error for a node that holds another secret.
var ErrWrong = errors.New("it holds another secret; pass the cluster's own with --secret-file")

// A Secret lets its holder into a cluster.
type Secret struct {
	raw         []byte
	certificate tls.Certificate
	trusted     *x509.CertPool
}

// DefaultFile is where the secret is kept unless the user names a file. It is
// empty for a user with no home.
func DefaultFile() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "tideway", "secret")
}

// Load reads a secret from a file that only its owner can read.
func Load(path string) (*Secret, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's secret: %w; copy it from a coordinator, and name it with --secret-file", err)
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's secret: %w", err)
	}
	if info, err := file.Stat(); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("other users can open the secret file %s: give it mode 600", path)
	}
	if len(raw) < minSize || len(raw) > maxSize {
		return nil, fmt.Errorf("the secret file %s must hold from %d random bytes to 1 MiB", path, minSize)
	}
	return New(raw)
}

// Ensure makes the secret file if it is missing. Of several callers, one wins.
func Ensure(path string) error {
	if path == "" {
		return errors.New("there is no home folder to keep the secret in: name a file with --secret-file")
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil // Load says what is wrong with it.
	}
	if err := create(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot make the cluster's secret: %w; name another file with --secret-file", err)
	}
	return nil
}

func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".secret-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}

// New derives the keys from a secret's bytes. Every holder gets the same
// certificate and trusts only that. It never expires, so clocks do not matter.
func New(raw []byte) (*Secret, error) {
	s := &Secret{raw: raw, trusted: x509.NewCertPool()}
	key := ed25519.NewKeyFromSeed(s.Key("tls"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{serverName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	template.Subject.CommonName = serverName
	template.IsCA, template.BasicConstraintsValid = true, true
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	s.trusted.AddCert(leaf)
	s.certificate = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
	return s, nil
}

// Bytes returns what New needs.
func (s *Secret) Bytes() []byte { return s.raw }

// Key derives 32 bytes for one purpose. They tell nothing of the secret.
func (s *Secret) Key(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, s.raw, nil, "tideway "+purpose, 32)
	if err != nil {
		panic(err) // Only a length that SHA-256 cannot give fails.
	}
	return key
}

// TLS returns settings for either end of a connection between two holders.
func (s *Secret) TLS() *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{s.certificate},
		ServerName:   serverName,
		RootCAs:      s.trusted,
		ClientCAs:    s.trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}
}

// Check shakes hands with a node, to find out why it cannot be reached.
func (s *Secret) Check(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := (&tls.Dialer{Config: s.TLS()}).DialContext(ctx, "tcp", address)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("refused by %s: %w", address, ErrWrong)
	} else if err != nil {
		return err
	}
	return conn.Close()
}
