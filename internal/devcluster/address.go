package devcluster

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/tideway/tideway/internal/node"
)

// FreeAddress returns a loopback address that has room for a coordinator. It is
// below the ports that the system hands out, so it stays free through a restart.
func FreeAddress(ctx context.Context) string {
	var address string
	for range 100 {
		if address = fmt.Sprintf("127.0.0.1:%d", 10_000+5*rand.IntN(2000)); vacant(ctx, address) == nil {
			break
		}
	}
	return address
}

func vacant(ctx context.Context, address string) error {
	for offset := range node.RaftPort + 1 {
		beside, err := node.Beside(address, offset)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		l, err := node.Listen(ctx, beside)
		if err != nil {
			return err
		}
		if err := l.Close(); err != nil {
			return err
		}
	}
	return nil
}
