package devcluster

import (
	"runtime"
	"testing"
)

// By chance alone, some ten of these would be given twice.
func TestAnAddressIsGivenOnceEvenIfUnused(t *testing.T) {
	given := map[string]bool{}
	for i := range 200 {
		if i%50 == 0 {
			runtime.GC() // It closes sockets that nothing holds.
		}
		address := FreeAddress(t.Context())
		if given[address] {
			t.Fatalf("%s was given twice", address)
		}
		given[address] = true
	}
}
