//go:build services && unix

package test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/tideway/tideway/internal/testserver"
)

var pictures = flag.String("pictures", "", "`folder` for screenshots of the dashboard")

// A browser is one tab of Chromium, driven by the DevTools protocol over pipes.
// The test fails if a page throws, or breaks its Content-Security-Policy.
type browser struct {
	*shell
	to, from *os.File
	replies  *bufio.Reader
	session  string
	calls    int
}

type fields = map[string]any

func (s *shell) browser() *browser {
	s.Helper()
	profile, err := os.MkdirTemp("", "tideway-chromium-")
	s.must(err)
	cmd := exec.CommandContext(context.Background(), testserver.Program(s, "chromium"), "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-dev-shm-usage", "--hide-scrollbars", "--disable-lcd-text", "--font-render-hinting=none")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // It does not start as root otherwise.
	}
	in, to, err := os.Pipe()
	s.must(err)
	from, out, err := os.Pipe()
	s.must(err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{in, out}, &syscall.SysProcAttr{Setpgid: true}
	s.must(errors.Join(cmd.Start(), in.Close(), out.Close()))
	s.Cleanup(func() {
		_, _, _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait(), to.Close(), from.Close()
		_ = os.RemoveAll(profile) // Its helpers may still be dying there.
	})

	b := &browser{shell: s, to: to, from: from, replies: bufio.NewReader(from)}
	tab := b.call[struct{ TargetID string }]("Target.createTarget", fields{"url": "about:blank"})
	b.session = b.call[struct{ SessionID string }]("Target.attachToTarget", fields{"targetId": tab.TargetID, "flatten": true}).SessionID
	b.do("Runtime.enable", nil)
	b.do("Log.enable", nil)
	b.display(1360, 900, "light")
	return b
}

func (b *browser) call[R any](method string, params fields) (result R) {
	b.Helper()
	b.calls++
	request, err := json.Marshal(fields{"id": b.calls, "sessionId": b.session, "method": method, "params": params})
	b.must(err)
	_, err = b.to.Write(append(request, 0))
	b.must(errors.Join(err, b.from.SetReadDeadline(time.Now().Add(patience))))
	for {
		text, err := b.replies.ReadBytes(0)
		b.must(err)
		var m struct {
			ID     int
			Method string
			Params struct {
				Entry struct{ Source, Level string }
			}
			Result, Error json.RawMessage
		}
		b.must(json.Unmarshal(text[:len(text)-1], &m))
		switch entry := m.Params.Entry; {
		case m.Method == "Runtime.exceptionThrown", entry.Level == "error" && entry.Source != "network":
			b.Fatalf("the page is at fault: %s", text)
		case m.ID != b.calls:
		case m.Error != nil && method != "Runtime.evaluate": // That fails while a page is being replaced.
			b.Fatalf("%s: %s", method, m.Error)
		default:
			if m.Result != nil {
				b.must(json.Unmarshal(m.Result, &result))
			}
			return result
		}
	}
}

func (b *browser) do(method string, params fields) {
	b.Helper()
	b.call[struct{}](method, params)
}

func (b *browser) visit(url string) { b.do("Page.navigate", fields{"url": url}) }

// display sets the window's size and the system's colour scheme. Nothing moves, which spares the processor.
func (b *browser) display(width, height int, scheme string) {
	b.do("Emulation.setDeviceMetricsOverride", fields{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	b.do("Emulation.setEmulatedMedia", fields{"features": []fields{{"name": "prefers-color-scheme", "value": scheme}, {"name": "prefers-reduced-motion", "value": "reduce"}}})
}

// await waits for a JavaScript expression, as text, to match a pattern.
func (b *browser) await(expression, pattern string) {
	b.Helper()
	var got string
	defer func() {
		if b.Failed() {
			b.Logf("the last value was: %s", got)
		}
	}()
	b.eventually(fmt.Sprintf("%s to match %s", expression, pattern), func() bool {
		got = b.call[struct{ Result struct{ Value string } }]("Runtime.evaluate", fields{"expression": "String(" + expression + ")"}).Result.Value
		return regexp.MustCompile(pattern).MatchString(got)
	})
}

// shows waits for the visible text of an element to match some patterns.
func (b *browser) shows(selector string, patterns ...string) {
	b.Helper()
	for _, pattern := range patterns {
		b.await(fmt.Sprintf("document.querySelector(%q).innerText", selector), pattern)
	}
}

// click waits for a link or button whose text starts with a label, and clicks it.
func (b *browser) click(label string) {
	b.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll("a, button")].find(e => (e.ariaLabel ?? e.textContent).startsWith(%q)).click() ?? "clicked"`, label), "clicked")
}

// picture saves a screenshot if -pictures asks for them: of the window, or of the whole page.
func (b *browser) picture(name string, whole bool) {
	b.Helper()
	if *pictures == "" {
		return
	}
	params := fields{"captureBeyondViewport": whole}
	if whole {
		size := b.call[struct{ CSSContentSize fields }]("Page.getLayoutMetrics", nil).CSSContentSize
		size["scale"], params["clip"] = 1, size
	}
	b.must(os.WriteFile(filepath.Join(*pictures, name+".png"), b.call[struct{ Data []byte }]("Page.captureScreenshot", params).Data, 0o644))
}
