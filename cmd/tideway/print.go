package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// plain escapes what a terminal would take for a command. Lines and tabs stay.
func plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// show prints a line of a verb's answer, on standard output.
func show(format string, args ...any) { fmt.Println(plain(fmt.Sprintf(format, args...))) }

// say prints a line about a verb's progress, on standard error.
func say(format string, args ...any) { fmt.Fprintln(os.Stderr, plain(fmt.Sprintf(format, args...))) }

var inCell = strings.NewReplacer("\n", " ", "\t", " ")

// A table is rows to be shown in aligned columns.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) show() { fmt.Print(t) }

func (t table) String() string {
	var padded, text strings.Builder
	columns := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(inCell.Replace(cell))
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // A Builder cannot fail.
	}
	_ = columns.Flush()
	for line := range strings.Lines(padded.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func showJSON[T any](v T) error { return writeJSON(os.Stdout, v, "  ") }

// writeJSON writes v, on one line unless it is to be indented. It escapes all that a
// terminal would take for a command, and leaves <, > and & alone.
func writeJSON[T any](w io.Writer, v T, indent string) error {
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	out.SetIndent("", indent)
	if err := out.Encode(v); err != nil {
		return err
	}
	safe := make([]byte, 0, text.Len())
	for _, r := range text.String() {
		if unicode.IsGraphic(r) || r == '\n' {
			safe = append(safe, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err := w.Write(safe)
	return err
}

// A message is one that encoding/json writes as protobuf's rules have it.
type message struct{ proto.Message }

func (m message) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.Message)
}

func messages[M proto.Message](list []M) []message {
	all := make([]message, len(list))
	for i, m := range list {
		all[i] = message{m}
	}
	return all
}

func ago(t *timestamppb.Timestamp) string {
	if t == nil {
		return "-"
	}
	return max(0, time.Since(t.AsTime())).Round(time.Second).String() + " ago"
}

func inBytes(n int64) string { return humanize.IBytes(uint64(n)) }

func number[N int | uint32](n N) string { return strconv.Itoa(int(n)) }
