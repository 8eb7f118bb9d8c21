package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	mask = "***"
	// Masking a shorter value wherever it appears would garble text, and give it away.
	minEcho = 4
	// sensitive matches the name of a flag, parameter or header that holds a secret.
	sensitive = `(?:[\w.-]*(?:password|passwd|passphrase|secret|token|signature|authorization|(?:api|access|private|account|secret)[-_.]?key)|(?:[\w.-]*[-_.])?(?:pass|pwd|auth|sig))`
)

var (
	secretFlag = regexp.MustCompile(`(?is)^--?(?:` + sensitive + `|[\w.-]*credentials?)(?:=(.*))?$`)
	// Each pattern's one group is a secret.
	inText = []*regexp.Regexp{
		regexp.MustCompile(`://[^\s/:@]*:([^\s/]+|[^\s@]+)@`), // user:password@
		regexp.MustCompile(`://([^\s/:@]+)@`),                 // token@
		regexp.MustCompile(`(?i)\b` + sensitive + `=('[^']*'|[^\s&;"]+)`),
		regexp.MustCompile(`(?i)\b(?:authorization|[\w-]*api-key): *(?:(?:bearer|basic) +)?([^\s"]+)`),
	}
	// A text that matches one of them has one of these.
	hints = []string{"://", "=", "n:", "N:", "y:", "Y:"}
)

// Hide masks the passwords in the URLs and connection strings of a text.
func Hide(text string) string { return hide(text, func(string) {}) }

func hide(text string, found func(string)) string {
	if !slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(text, hint) }) {
		return text
	}
	for _, pattern := range inText {
		for _, at := range slices.Backward(pattern.FindAllStringSubmatchIndex(text, -1)) {
			found(strings.Trim(text[at[2]:at[3]], "'"))
			text = text[:at[2]] + mask + text[at[3]:]
		}
	}
	return text
}

// HideArgs returns a job's arguments as they may be shown: as by Hide, and
// without the values of flags that are named like secrets.
func HideArgs(args []string) []string { return hideArgs(args, func(string) {}) }

func hideArgs(args []string, found func(string)) []string {
	shown := slices.Clone(args)
	for i := 0; i < len(args); i++ {
		switch m := secretFlag.FindStringSubmatch(args[i]); {
		case m == nil:
			shown[i] = hide(args[i], found)
		case strings.Contains(args[i], "="):
			found(m[1])
			shown[i] = strings.TrimSuffix(args[i], m[1]) + mask
		case i+1 < len(args) && !secretFlag.MatchString(args[i+1]):
			i++
			found(args[i])
			shown[i] = mask
		}
	}
	return shown
}

// A Redactor masks the secrets of one job wherever the job repeats them.
type Redactor struct{ known *strings.Replacer }

// NewRedactor learns the secrets in a job's arguments.
func NewRedactor(args []string) Redactor {
	var values, pairs []string
	hideArgs(args, func(value string) {
		values = append(values, value)
		if plain, err := url.PathUnescape(value); err == nil {
			values = append(values, plain)
		}
		values = append(values, strings.Split(value, "\n")...) // Logs are masked line by line.
	})
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		if len(value) >= minEcho {
			pairs = append(pairs, value, mask)
		}
	}
	return Redactor{strings.NewReplacer(pairs...)}
}

// Text masks the job's secrets, and whatever Hide does.
func (r Redactor) Text(text string) string { return Hide(r.known.Replace(text)) }

// JSON is Text for each string of a JSON document, which for a wide job has many thousands.
func (r Redactor) JSON(doc []byte) (out []byte) {
	for {
		start := bytes.IndexByte(doc, '"')
		end := start + 1
		for ; end < len(doc) && doc[end] != '"'; end++ {
			if doc[end] == '\\' {
				end++
			}
		}
		if start < 0 || end >= len(doc) {
			return append(out, doc...)
		}
		out, doc = append(append(out, doc[:start]...), r.quoted(doc[start:end+1])...), doc[end+1:]
	}
}

func (r Redactor) quoted(quoted []byte) []byte {
	text := string(quoted[1 : len(quoted)-1])
	if strings.Contains(text, `\`) && json.Unmarshal(quoted, &text) != nil {
		return quoted
	}
	if masked := r.Text(text); masked != text {
		quoted, _ = json.Marshal(masked) // A string cannot fail.
	}
	return quoted
}
