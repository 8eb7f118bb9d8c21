package main

import (
	"strings"
	"testing"
)

// Each example that starts with the verb's name has to parse as a use of it.
func TestEveryVerbHasAnExampleThatParses(t *testing.T) {
	for _, verb := range root().Commands() {
		if !strings.Contains(verb.Example, "tideway "+verb.Name()) {
			t.Errorf("%s has no example", verb.Name())
		}
		for line := range strings.Lines(strings.ReplaceAll(verb.Example, "\\\n", "")) {
			line, _, _ = strings.Cut(strings.ReplaceAll(line, "&&", "|"), "|")
			words := strings.Fields(line)
			if words[0] != "tideway" {
				continue
			}
			cmd, args, err := root().Find(words[1:])
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestTextCannotCommandTheTerminal(t *testing.T) {
	if got, want := plain("é\x1b[2J\r\u202e\xff\n"), `é\x1b[2J\r\u202e`+"\uFFFD\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
