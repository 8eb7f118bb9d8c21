package blob

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

func isURL(location string) bool { return strings.Contains(location, "://") }

// parseS3 never quotes the location in an error: a secret may be anywhere in a bad one.
func parseS3(location string) (*url.URL, error) {
	u, err := url.Parse(location)
	switch {
	case err == nil && u.Scheme != "s3":
		return nil, fmt.Errorf("%s:// is not supported; give a local path or an s3:// URL", u.Scheme)
	case err != nil, u.Fragment != "", s3utils.CheckValidBucketName(u.Host) != nil, strings.Contains(u.Host, ":"):
		return nil, errors.New("malformed URL: want s3://[KEY:SECRET@]BUCKET/PREFIX[?endpoint=URL&region=NAME], " +
			"with any / ? # % or @ in a secret, and any ? # or % in a prefix, escaped as %2F %3F %23 %25 or %40")
	}
	return u, nil
}

func openBucket(location string) (*bucket, error) {
	u, err := parseS3(location)
	if err != nil {
		return nil, err
	}
	client, err := newClient(u)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Redact(location), err)
	}
	return &bucket{minio.Core{Client: client}, u.Host, asPrefix(strings.Trim(u.Path, "/")), location}, nil
}

func newClient(u *url.URL) (*minio.Client, error) {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the settings after ? are malformed")
	}
	for name := range query {
		if name != "endpoint" && name != "region" && name != "credentials" {
			return nil, fmt.Errorf("unknown setting %q; there are endpoint, region and credentials", name)
		}
	}
	address := cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com")
	if !isURL(address) {
		address = "https://" + address
	}
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint must be https://HOST[:PORT] or http://HOST[:PORT]")
	}
	keys, err := findKeys(u.User, query.Get("credentials"))
	if err != nil {
		return nil, err
	}
	return minio.New(endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     endpoint.Scheme == "https",
		Region:     cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: 3, // callers retry for longer, and say so
	})
}

func findKeys(user *url.Userinfo, from string) (*credentials.Credentials, error) {
	secret, _ := user.Password()
	switch {
	case user != nil && (secret == "" || from != ""):
		return nil, errors.New("keys in the URL are KEY:SECRET@, and exclude the credentials setting")
	case user != nil:
		return credentials.NewStaticV4(user.Username(), secret, ""), nil
	case from == "":
		return credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}), nil
	case from == "role":
		return credentials.NewIAM(""), nil
	}
	return nil, errors.New(`the credentials setting can only be "role", for the role of the machine, container or pod`)
}
