package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/tideway/tideway/connectors/webhook"
)

// An end is the source or the sink. Its secrets are in files, out of the job's arguments.
type end struct {
	url                      string
	tokenFile, ca, cert, key string
}

func (e *end) flags(name, own string) {
	flag.StringVar(&e.url, name, "", "path, - for a pipe, or `URL`: s3://, http[s]://, ws[s]://, kafka://, nats://, redis[s]:// or "+own)
	flag.StringVar(&e.tokenFile, name+"-token-file", "", "`file` with the bearer token to send or require")
	flag.StringVar(&e.ca, name+"-ca", "", "PEM `file` of the authorities that the other side's certificate must come from")
	flag.StringVar(&e.cert, name+"-cert", "", "PEM `file` with the certificate to show")
	flag.StringVar(&e.key, name+"-key", "", "PEM `file` with its key")
}

func (e *end) secured() bool { return *e != end{url: e.url} }

// kind names the connector.
func (e *end) kind() string {
	switch scheme, _, isURL := strings.Cut(e.url, "://"); {
	case e.url == "-":
		return "pipe"
	case !isURL || scheme == "s3":
		return "file"
	case scheme == "https" || scheme == "wss" || scheme == "rediss":
		return scheme[:len(scheme)-1]
	default:
		return scheme
	}
}

// client reads the end's files.
func (e *end) client() (c webhook.Client, err error) {
	if c.URL = e.url; e.tokenFile != "" {
		token, err := os.ReadFile(e.tokenFile)
		if err != nil {
			return c, err
		} else if c.Token = strings.TrimSpace(string(token)); c.Token == "" {
			return c, fmt.Errorf("%s is empty: put the token in it", e.tokenFile)
		}
	}
	if e.ca+e.cert+e.key == "" {
		return c, nil
	} else if (e.cert == "") != (e.key == "") {
		return c, errors.New("a certificate and its key go together: give both")
	}
	c.TLS = new(tls.Config)
	if e.ca != "" {
		pem, err := os.ReadFile(e.ca)
		if c.TLS.RootCAs = x509.NewCertPool(); err != nil {
			return c, err
		} else if !c.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return c, fmt.Errorf("%s holds no certificate in PEM", e.ca)
		}
		c.TLS.ClientCAs, c.TLS.ClientAuth = c.TLS.RootCAs, tls.RequireAndVerifyClientCert // if it listens
	}
	if e.cert != "" {
		c.TLS.Certificates = make([]tls.Certificate, 1)
		c.TLS.Certificates[0], err = tls.LoadX509KeyPair(e.cert, e.key)
	}
	return c, err
}
