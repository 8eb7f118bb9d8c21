package monitor

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyThisMachineByItsOwnNameIsLocal(t *testing.T) {
	for _, c := range []struct {
		from, host string
		local      bool
	}{
		{"127.0.0.1:50000", "127.0.0.1:7420", true},
		{"[::1]:50000", "[::1]:7420", true},
		{"127.0.0.1:50000", "LocalHost", true},
		{"192.0.2.1:50000", "localhost:7420", false},
		{"127.0.0.1:50000", "127.0.0.1.example:7420", false},
		{"127.0.0.1:50000", "", false},
	} {
		var reached bool
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.RemoteAddr, r.Host = c.from, c.host
		r.Header.Set("X-Forwarded-For", "127.0.0.1")
		Local(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })).ServeHTTP(httptest.NewRecorder(), r)
		if reached != c.local {
			t.Errorf("a request from %s for %q: reached is %v", c.from, c.host, reached)
		}
	}
}
