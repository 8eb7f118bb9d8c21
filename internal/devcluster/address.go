package devcluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"

	"github.com/tideway/tideway/internal/node"
)

// claims holds the UDP port of each address given out. A coordinator has no use for
// that one, and so it can tell other processes that the address is taken.
var claims sync.Map

// FreeAddress returns a loopback address that has room for a coordinator. It stays
// free until it is used, and through restarts: it is below the ports that the system
// hands out, and no other call, in any process, gives it while this process lives.
func FreeAddress(ctx context.Context) string {
	var address string
	for range 100 {
		address = fmt.Sprintf("127.0.0.1:%d", 10_000+5*rand.IntN(2000))
		if claim, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address); err == nil {
			if claims.Store(address, claim); vacant(ctx, address) == nil {
				break
			}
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
