package blob

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJoinKeepsKeysAndSettings(t *testing.T) {
	got := Join("s3://k:a%2Fb@bucket/p/?region=r", "x y", "50%")
	if want := "s3://k:a%2Fb@bucket/p/x%20y/50%25?region=r"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if shown := Redact(got); shown != "s3://bucket/p/x y/50%" {
		t.Errorf("shown as %s", shown)
	}
}

func TestBadURLIsRefusedWithoutShowingItsSecret(t *testing.T) {
	for _, location := range []string{
		"s3://key:hush/hush@bucket/p", "s3://key:12/hush@bucket/p", "s3://key:hush#@bucket", "s3://key:hush%zz@bucket", "s3://key:hush@",
		"s3://hush@bucket", "gs://key:hush@bucket", "s3://bucket?secret=hush", "s3://bucket?credentials=hush",
		"s3://bucket?endpoint=http://key:hush@127.0.0.1", "s3://bucket?region=%hush",
	} {
		_, err := Open(Join(location, "x"))
		if err == nil || strings.Contains(err.Error()+Redact(location), "hush") {
			t.Errorf("%s: %v, shown as %s", location, err, Redact(location))
		}
	}
}

func TestKeysComeFromTheURLThenVariablesThenTheSharedFile(t *testing.T) {
	signatures := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signatures <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	shared := filepath.Join(t.TempDir(), "credentials")
	must(t, os.WriteFile(shared, []byte("[test]\naws_access_key_id=shared\naws_secret_access_key=s\n"), 0o600))
	for name, value := range map[string]string{
		"AWS_SHARED_CREDENTIALS_FILE": shared, "AWS_CONFIG_FILE": shared + ".none", "AWS_PROFILE": "test", "AWS_ACCESS_KEY": "", "AWS_SECRET_KEY": "",
	} {
		t.Setenv(name, value)
	}
	for _, c := range []struct{ user, variable, want string }{{"url:s@", "env", "url"}, {"", "env", "env"}, {"", "", "shared"}} {
		t.Setenv("AWS_ACCESS_KEY_ID", c.variable)
		t.Setenv("AWS_SECRET_ACCESS_KEY", c.variable)
		must(t, open(t, fmt.Sprintf("s3://%sbucket?region=r&endpoint=%s", c.user, server.URL)).Delete(t.Context(), "x"))
		if got := <-signatures; !strings.Contains(got, "Credential="+c.want+"/") {
			t.Errorf("signed with %q, want key %s", got, c.want)
		}
	}
}
