//go:build services

package blob

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/tideway/tideway/internal/testserver"
)

func TestS3(t *testing.T) {
	location := testserver.S3(t)
	t.Run("IsAStore", func(t *testing.T) { testStore(t, Join(location, "a store")) })
	t.Run("CreatesOnlyIfAbsent", func(t *testing.T) { testCreate(t, Join(location, "outlet")) })
	t.Run("RefusalsLastAndHideTheSecret", func(t *testing.T) {
		for want, bad := range map[error]string{
			fs.ErrPermission: strings.Replace(location, testserver.S3Secret, testserver.S3Secret+"-not", 1),
			fs.ErrInvalid:    strings.Replace(location, "@bucket", "@missing", 1),
		} {
			_, err := open(t, bad).Get(t.Context(), "x", 0, -1)
			if !errors.Is(err, want) || !Lasting(err) || strings.Contains(err.Error(), testserver.S3Secret) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}
