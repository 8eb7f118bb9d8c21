package blob

import (
	"net/url"
	"strings"
)

// Show returns where a file is, for a message: without any secret in the
// store's URL.
func Show(s Store, name string) string {
	location := Join(s.URL(), name)
	if u, err := url.Parse(location); err == nil && strings.Contains(location, "://") {
		return u.Scheme + "://" + u.Host + u.Path
	}
	return location
}
