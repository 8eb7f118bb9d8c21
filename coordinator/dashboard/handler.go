// Package dashboard is the cluster's web page, which only reads.
//
// A [Handler] serves the page to a browser on its own machine, and passes the
// page's questions on over mutual TLS. So it runs in every coordinator, and in
// the CLI for a cluster that is elsewhere. The leader's [Board] answers them.
package dashboard

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/tideway/tideway/internal/client"
	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/internal/wire"
)

//go:embed page
var files embed.FS

// patience is how long a question waits for a leader, and for a worker that is silent.
const patience = 7 * time.Second

// The policy lets the page load only its own files, and makes it an error to
// put a string where it would be taken for markup or code.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// Handler serves the page, whose files hold no data, and its questions, which
// need a token. It must be reached only through monitor.Local.
func Handler(key *secret.Secret, leader wire.DashboardClient) http.Handler {
	page, _ := fs.Sub(files, "page") // The name is well formed.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /api/{topic}", func(w http.ResponseWriter, r *http.Request) {
		if !valid(key, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), time.Now()) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "The token is missing, has expired, or is another cluster's: `tideway dashboard` prints a new link.", http.StatusUnauthorized)
			return
		}
		ask(w, r, leader)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		mux.ServeHTTP(w, r)
	})
}

func ask(w http.ResponseWriter, r *http.Request, leader wire.DashboardClient) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	began := time.Now()
	answer, err := leader.Ask(ctx, &wire.Question{Topic: wire.Text(r.PathValue("topic")), Job: wire.Text(r.FormValue("job"))})
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer.Json)
	case errors.Is(err, client.ErrUnreachable) || time.Since(began) >= patience-time.Second: // The leader's end of the call may time out first.
		http.Error(w, "No leader answers. Most of the coordinators must be up and in touch.", http.StatusServiceUnavailable)
	default:
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
}
