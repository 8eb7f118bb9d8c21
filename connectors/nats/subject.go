package nats

import "strings"

const spaces = " \t\r\n\f\v"

// matches reports whether a subject is well formed and within a pattern. Only if
// wild may the subject have wildcards too.
func matches(pattern, subject string, wild bool) bool {
	for more := true; more; {
		var word string
		word, subject, more = strings.Cut(subject, ".")
		if word == "" || strings.ContainsAny(word, spaces) || word == ">" && (more || !wild) || word == "*" && !wild {
			return false
		} else if pattern == ">" {
			continue
		}
		wanted, rest, longer := strings.Cut(pattern, ".")
		if pattern = rest; wanted != word && wanted != "*" || longer != more {
			return false
		}
	}
	return true
}
