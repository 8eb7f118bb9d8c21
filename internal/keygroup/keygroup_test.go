package keygroup

import "testing"

func TestEachGroupHasOneOwnerAtEveryParallelism(t *testing.T) {
	for n := 1; n <= Count; n++ {
		next := 0
		for task := range n {
			owned := Owned(task, n)
			if size := owned.Hi - owned.Lo; owned.Lo != next || size < Count/n || size > Count/n+1 {
				t.Fatalf("task %d of %d owns %v", task, n, owned)
			}
			for ; next < owned.Hi; next++ {
				if hash := Within(next, ^uint64(task)); Of(hash) != next || Owner(hash, n) != task {
					t.Fatalf("group %d of task %d of %d goes to task %d", next, task, n, Owner(hash, n))
				}
			}
		}
		if next != Count {
			t.Fatalf("%d tasks own %d groups", n, next)
		}
	}
}

func TestGroupsAreFrozen(t *testing.T) {
	if got := Of(0xABCD_0000_0000_0000); Count != 1024 || got != 687 {
		t.Fatalf("group %d of %d: stored state would go to the wrong tasks", got, Count)
	}
}
