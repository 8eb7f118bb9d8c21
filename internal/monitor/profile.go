package monitor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/tideway/tideway/internal/pause"
)

// LongestProfile is the most time that a CPU profile may cover.
const LongestProfile = 5 * time.Minute

// ProfileKinds lists the profiles that can be taken. Only the first takes time.
var ProfileKinds = []string{"cpu", "heap", "allocs", "goroutine"}

// CheckProfile says what is wrong with a request for a profile.
func CheckProfile(kind string, d time.Duration) error {
	if !slices.Contains(ProfileKinds, kind) {
		return fmt.Errorf("there is no %q profile: choose one of %s", kind, strings.Join(ProfileKinds, ", "))
	}
	if d <= 0 || d > LongestProfile {
		return fmt.Errorf("a profile cannot last %v: give a time above zero and up to %v", d, LongestProfile)
	}
	return nil
}

// Profile profiles this process, in the format of pprof.
func Profile(ctx context.Context, kind string, d time.Duration) ([]byte, error) {
	if err := CheckProfile(kind, d); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if kind != "cpu" {
		err := pprof.Lookup(kind).WriteTo(&out, 0)
		return out.Bytes(), err
	}
	if pprof.StartCPUProfile(&out) != nil {
		return nil, errors.New("the process is taking another CPU profile: try again when that is done")
	}
	pause.For(ctx, d)
	pprof.StopCPUProfile()
	return out.Bytes(), context.Cause(ctx)
}

// Profiles serves /debug/pprof/KIND?seconds=N to those who give a token as
// their password, which `go tool pprof` takes in a URL.
func Profiles(token string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/{kind}", func(w http.ResponseWriter, r *http.Request) {
		if _, password, ok := r.BasicAuth(); !ok || subtle.ConstantTimeCompare([]byte(password), []byte(token)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="profiles"`)
			http.Error(w, "Give the run's TIDEWAY_PROFILE_TOKEN as the password.", http.StatusUnauthorized)
			return
		}
		d, err := time.ParseDuration(cmp.Or(r.FormValue("seconds"), "10") + "s")
		if err != nil {
			http.Error(w, "seconds must be a number.", http.StatusBadRequest)
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(LongestProfile + time.Minute)) // It fails only with the connection.
		profile, err := Profile(r.Context(), r.PathValue("kind"), d)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = w.Write(profile)
	})
	return mux
}
