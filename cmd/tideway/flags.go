package main

import (
	"errors"
	"math"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tideway/tideway/internal/blob"
	"github.com/tideway/tideway/internal/secret"
)

const defaultAddress = "127.0.0.1:7420"

func secretFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("secret-file", secret.DefaultFile(), "`file` that holds the cluster's secret")
}

// size is a flag's number of bytes, such as 512MiB.
type size int64

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 1<<20 || n > math.MaxInt64/4 {
		return errors.New("want a size of at least 1MiB, such as 512MiB")
	}
	*s = size(n)
	return nil
}

func (s *size) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "") }
func (*size) Type() string     { return "size" }

// absolute returns a location that means the same to every node.
func absolute(location string) (string, error) {
	if location == "" {
		return "", nil
	}
	store, err := blob.Open(location)
	if err != nil {
		return "", err
	}
	return store.URL(), nil
}

// withoutKeys takes the keys, which the cluster has masked, out of a location that it
// reports. What is left can be opened with the user's own.
func withoutKeys(location string) string {
	u, err := url.Parse(location)
	if err != nil || u.User == nil {
		return location
	}
	u.User = nil
	return u.String()
}

func dropFlag(cmd *cobra.Command, steps *[]string) {
	cmd.Flags().StringArrayVar(steps, "drop", nil, "give up the stored state of this `step`; may be repeated")
}

func repeatsFlag(cmd *cobra.Command, accept *bool) {
	cmd.Flags().BoolVar(accept, "accept-repeats", false, "go on even if output that was already delivered will be written again")
}
