package stream_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsCodeIsTakenFromCodeThatRuns(t *testing.T) {
	read := func(paths ...string) (text string) {
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			text += string(data)
		}
		return text
	}
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	code := squeeze(read("example_test.go", "example_connector_test.go", "../jobs/fraud/main.go", "../jobs/fraud/fraud.go", "../jobs/fraud/fraud_test.go"))
	blocks := regexp.MustCompile("(?s)```go(.*?)```").FindAllStringSubmatch(read("../docs/jobs.md", "../docs/time.md"), -1)
	if len(blocks) == 0 {
		t.Error("the pages have no code")
	}
	for _, block := range blocks {
		if !strings.Contains(code, squeeze(block[1])) {
			t.Errorf("this is in no example:%s", block[1])
		}
	}
}
