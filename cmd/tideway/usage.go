package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tideway/tideway/internal/wire"
)

// operands reads a verb's Use line: the capitals that name its arguments, of which
// those in brackets may be left out, and whether a job's own may follow "--".
func operands(cmd *cobra.Command) (names []string, required int, passes bool) {
	line, _, passes := strings.Cut(cmd.Use, " [--")
	needed, _, _ := strings.Cut(line, "[")
	return strings.Fields(line)[1:], len(strings.Fields(needed)) - 1, passes
}

// takes checks a verb's arguments against its Use line.
func takes(cmd *cobra.Command, args []string) error {
	names, required, passes := operands(cmd)
	if at := cmd.ArgsLenAtDash(); passes && at >= 0 {
		args = args[:at]
	}
	if len(args) < required || len(args) > len(names) {
		return fmt.Errorf("usage: %s %s; see `%s --help`", cmd.Parent().CommandPath(), cmd.Use, cmd.CommandPath())
	}
	return nil
}

func explainFlag(cmd *cobra.Command, err error) error {
	_, unknown := errors.AsType[*pflag.NotExistError](err)
	if _, _, passes := operands(cmd); passes && unknown {
		return fmt.Errorf(`%w; put the job's own flags after "--", or see `+"`%s --help`", err, cmd.CommandPath())
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// complete has the shell complete the arguments of every verb under cmd.
func complete(cmd *cobra.Command) {
	for _, verb := range cmd.Commands() {
		verb.ValidArgsFunction = completeOperand
		complete(verb)
	}
}

func completeOperand(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names, _, passes := operands(cmd)
	if len(args) >= len(names) {
		if passes {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	switch kind, _, orPath := strings.Cut(names[len(args)], "|"); {
	case kind == "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case kind == "BINARY":
		return nil, cobra.ShellCompDirectiveDefault
	case orPath:
		return known(cmd, kind), cobra.ShellCompDirectiveDefault
	default:
		return known(cmd, kind), cobra.ShellCompDirectiveNoFileComp
	}
}

// known asks the cluster for the names that an operand could be. Someone is waiting
// at a prompt, so a cluster that is slow or down just has none.
func known(cmd *cobra.Command, kind string) (names []cobra.Completion) {
	if kind != "JOB" && kind != "COORDINATOR" || readEnvironment(cmd.Flags()) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	c, err := connect(ctx, cmd.Flags())
	if err != nil {
		return nil
	}
	defer c.Close()
	if kind == "JOB" {
		list, _ := c.Jobs(ctx, nil)
		for _, s := range list.GetJobs() {
			names = append(names, cobra.CompletionWithDesc(s.Job.Name, s.Job.State.Word()))
		}
		return names
	}
	list, _ := c.Nodes(ctx, nil)
	for _, n := range list.GetNodes() {
		if n.Role == wire.CoordinatorRole {
			names = append(names, cobra.CompletionWithDesc(n.Name, n.State))
		}
	}
	return names
}
