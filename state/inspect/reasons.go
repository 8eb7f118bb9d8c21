package inspect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tideway/tideway/internal/secret"
	"github.com/tideway/tideway/runtime/spool"
)

const (
	// maxReasons bounds the groups, whatever a job puts in its errors.
	maxReasons  = 1000
	otherReason = "(other reasons)"
	// Only so much of a reason's first line tells it from others.
	reasonBytes = 400
	varies      = "…"
)

// particular matches quoted text, and words with a digit or a slash: numbers,
// times, ids and paths.
var particular = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\B'(?:[^'\\]|\\.)*'|[^\s"'=,;()]*[\d/](?:[^\s"'=,;()]*[^\s"'=,;():.])?`)

// A Reason is a step's dead letters whose reasons differ only in their particulars.
type Reason struct {
	Step string `json:"step"`
	// Reason has "…" for each particular that differs.
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
	// Origin is that of one of them.
	Origin string `json:"origin"`

	particulars []string
	last        string
}

// Reasons groups dead letters. Its zero value is empty.
type Reasons struct {
	groups map[[2]string]*Reason
	latest *Reason
}

// Add counts a letter.
func (rs *Reasons) Add(d spool.DeadLetter) {
	if r := rs.latest; r != nil && r.Step == d.Step && r.last == d.Reason {
		r.Count++
		return
	}
	line, _, _ := strings.Cut(d.Reason[:min(len(d.Reason), reasonBytes)], "\n")
	var particulars []string
	form := particular.ReplaceAllStringFunc(strings.ReplaceAll(line, "\x00", " "), func(p string) string {
		particulars = append(particulars, p)
		return "\x00"
	})
	if rs.groups[[2]string{d.Step, form}] == nil && len(rs.groups) >= maxReasons {
		form, particulars = otherReason, nil
	}
	r := rs.groups[[2]string{d.Step, form}]
	if r == nil {
		if r = (&Reason{Step: d.Step, Reason: form, Origin: secret.Hide(d.Origin), particulars: particulars}); rs.groups == nil {
			rs.groups = map[[2]string]*Reason{}
		}
		rs.groups[[2]string{d.Step, form}] = r
	}
	for i, p := range particulars {
		if r.particulars[i] != p {
			r.particulars[i] = varies
		}
	}
	r.Count++
	r.last, rs.latest = d.Reason, r
}

// All returns the groups by step, and then the largest first.
func (rs *Reasons) All() []Reason {
	all := []Reason{}
	for _, group := range rs.groups {
		r := *group
		for _, p := range r.particulars {
			r.Reason = strings.Replace(r.Reason, "\x00", p, 1)
		}
		r.Reason = secret.Hide(r.Reason)
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b Reason) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}
