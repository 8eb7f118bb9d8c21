package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tideway/tideway/internal/secret"
)

// Validity is how long a link works, unless its maker chooses. Links end up in
// terminals' and browsers' records, so none works for ever.
const Validity = 24 * time.Hour

// Link opens the dashboard at an address, until a time. Its token is in the
// fragment, which browsers do not send, and tells nothing of the secret.
func Link(key *secret.Secret, address string, until time.Time) string {
	return "http://" + address + "/#token=" + token(key, until.Unix())
}

func token(key *secret.Secret, until int64) string {
	mac := hmac.New(sha256.New, key.Key("dashboard"))
	_, _ = fmt.Fprint(mac, until) // A hash cannot fail.
	return fmt.Sprintf("%d.%x", until, mac.Sum(nil)[:16])
}

func valid(key *secret.Secret, given string, now time.Time) bool {
	end, _, _ := strings.Cut(given, ".")
	until, err := strconv.ParseInt(end, 10, 64)
	return err == nil && now.Unix() < until && hmac.Equal([]byte(given), []byte(token(key, until)))
}
