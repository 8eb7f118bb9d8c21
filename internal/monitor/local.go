package monitor

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// IsLoopback reports whether a HOST or HOST:PORT can only mean this machine.
func IsLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Local refuses requests from other machines, since plain HTTP would show a
// token to the network. It also refuses those that call this machine by another
// name, which is how a page from elsewhere would reach it through a browser.
func Local(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !IsLoopback(r.RemoteAddr):
			http.Error(w, "This is served only over loopback, since HTTP is not encrypted. "+
				"For a cluster's dashboard, run `tideway dashboard` on your own machine.", http.StatusForbidden)
		case !IsLoopback(r.Host):
			http.Error(w, "The Host header must be localhost or a loopback address.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
