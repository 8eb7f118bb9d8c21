// The race detector would take several times the memory of this value.

//go:build !race

package state

import (
	"errors"
	"strings"
	"testing"
)

func TestAKeyOfOverAGibibyteFailsItsStep(t *testing.T) {
	keys, err := KeysOf[int]()
	must(t, err)
	table := newTable(NewHome(Config{Budget: NewBudget(1 << 40), Parallelism: 1}).Space("hoard", "table"), keys, own[[]byte]())
	v, _ := table.Edit(1, keys.Hash(1))
	*v = make([]byte, maxValue)
	if err := table.Checkpoint(); !errors.Is(err, errLarge) || !strings.Contains(err.Error(), `"hoard"`) {
		t.Errorf("got %v", err)
	}
}
