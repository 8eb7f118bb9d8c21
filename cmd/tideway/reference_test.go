package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write the verbs' part of docs/cli.md")

// The page is written by hand down to this line, and from the commands after it.
const generated = "<!-- The rest is written by `make docs`, from the commands' own help. -->\n"

func TestTheReferenceIsTheCommandsOwnHelp(t *testing.T) {
	const page = "../../docs/cli.md"
	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	byHand, _, _ := strings.Cut(string(got), generated)
	want := byHand + generated + reference(root())
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(got) != want {
		t.Error("docs/cli.md is out of date: run `make docs`")
	}
}

func reference(root *cobra.Command) string {
	var index, verbs strings.Builder
	index.WriteString("\n| To | Verbs |\n| --- | --- |\n")
	for _, group := range append(root.Groups(), &cobra.Group{}) {
		var links []string
		for _, verb := range root.Commands() {
			if verb.GroupID == group.ID {
				links = append(links, fmt.Sprintf("[`%s`](#%[1]s)", verb.Name()))
				describe(&verbs, verb)
			}
		}
		fmt.Fprintf(&index, "| %s | %s |\n", cmp.Or(group.ID, "Other"), strings.Join(links, ", "))
	}
	return index.String() + verbs.String()
}

func describe(page *strings.Builder, verb *cobra.Command) {
	fmt.Fprintf(page, "\n## %s\n\n`%s %s`\n\n%s\n", strings.TrimPrefix(verb.CommandPath(), "tideway "), verb.Parent().CommandPath(), verb.Use, cmp.Or(verb.Long, verb.Short+"."))
	var rows []string
	verb.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && (verb.Flags().Lookup("address") == nil || f.Name != "address" && f.Name != "secret-file") {
			rows = append(rows, flagRow(f))
		}
	})
	if len(rows) > 0 {
		fmt.Fprintf(page, "\n| Flag | Meaning | Default |\n| --- | --- | --- |\n%s", strings.Join(rows, ""))
	}
	fmt.Fprintf(page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+verb.Example, "\n  ", "\n"))
	for _, sub := range verb.Commands() {
		describe(page, sub)
	}
}

// byMachine words the defaults that differ from one machine to the next.
var byMachine = map[string]string{
	"secret-file": "`tideway/secret` in the user's configuration folder",
	"slots":       "the cores",
	"memory":      "a quarter of the machine's or container's",
}

func flagRow(f *pflag.Flag) string {
	operand, usage := pflag.UnquoteUsage(f)
	usage, worded, _ := strings.Cut(usage, " (default: ")
	if worded = strings.TrimSuffix(worded, ")"); !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		worded = cmp.Or(byMachine[f.Name], "`"+f.DefValue+"`")
	}
	name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(operand))
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", name, strings.ReplaceAll(usage, "|", `\|`), worded)
}
