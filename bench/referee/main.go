// Referee states the right answer to each workload of the race, and reads the
// answer that an engine wrote.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/tideway/tideway/jobs/nexmark/oracle"
)

const usage = `usage: referee [flags] expect QUERY   the answer to q1, q3, q5, q7, q8, q11 or ledger
       referee [flags] views DIR      write page view logs; print the answer for them
       referee counts DIR             digest the output of a page view job
       referee digest DIR             read the output of any other workload`

func main() {
	seed := flag.Int64("seed", 1, "selects the input, from 0 to 500000")
	events := flag.Int64("events", 1_000_000, "size of the input")
	files := flag.Int64("files", 2, "log files to write")
	flag.Parse()

	var answer string
	var err error
	switch verb, arg := flag.Arg(0), flag.Arg(1); {
	case verb == "expect" && slices.Contains(oracle.Queries(), arg):
		answer = oracle.Expect(arg, *seed, *events)
	case verb == "views" && arg != "":
		answer, err = oracle.WriteViews(arg, *seed, *events, *files)
	case verb == "counts" && arg != "":
		answer, err = oracle.ReadCounts(arg)
	case verb == "digest" && arg != "":
		answer, err = oracle.Read(arg)
	default:
		err = errors.New(usage)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	fmt.Println(answer)
}
