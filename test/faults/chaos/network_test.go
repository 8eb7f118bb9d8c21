//go:build services && linux

package chaos

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tideway/tideway/internal/devcluster"
)

// servers is the address of storage, Kafka and PostgreSQL. It means the test's
// own namespace on every machine, so they can listen as they do in other tests.
const servers = "127.0.0.1"

var machines atomic.Int32

// newMachine makes a network namespace, whose every packet the test's own routes.
// It lasts as long as the sandbox.
func newMachine(t testing.TB) devcluster.Machine {
	t.Helper()
	n := machines.Add(1)
	sh(t, `name=m%[1]d
		ip netns add $name
		ip link add name $name type veth peer name eth0 netns $name
		ip address add 10.0.%[1]d.1/24 dev $name
		ip link set dev $name up
		ip -n $name link set dev lo up
		ip -n $name address del 127.0.0.1/8 dev lo
		ip -n $name address add 10.0.%[1]d.2/24 dev eth0
		ip -n $name link set dev eth0 up
		ip -n $name route add default via 10.0.%[1]d.1 src 10.0.%[1]d.2
		conf=/proc/sys/net/ipv4/conf
		ip netns exec $name sh -c "echo 1 >$conf/eth0/route_localnet"
		echo 1 >$conf/$name/route_localnet
		echo 1 >$conf/$name/forwarding
		echo 0 | tee $conf/all/rp_filter $conf/$name/rp_filter`, n)
	if n == 1 { // A cut has to come before the rule that delivers to the servers.
		sh(t, "ip rule add priority 1000 table local; ip rule del priority 0")
	}
	return devcluster.Machine{Address: fmt.Sprintf("10.0.%d.2:7420", n), Enter: []string{"nsenter", fmt.Sprintf("--net=/run/netns/m%d", n)}}
}

func hosts(nodes ...*devcluster.Node) (all []string) {
	for _, n := range nodes {
		host, _, _ := net.SplitHostPort(n.Address) // newMachine wrote it.
		all = append(all, host)
	}
	return all
}

// drop silently loses every packet from some hosts to others, until it is healed.
func drop(t testing.TB, from, to []string) (heal func()) {
	t.Helper()
	rules := func(verb string) {
		var batch strings.Builder
		for _, a := range from {
			for _, b := range to {
				fmt.Fprintf(&batch, "rule %s priority 100 from %s to %s blackhole\n", verb, a, b)
			}
		}
		sh(t, "ip -batch - <<END\n%sEND", &batch)
	}
	rules("add")
	return func() { rules("del") }
}

// sever is drop in both directions.
func sever(t testing.TB, these, those []string) (heal func()) {
	t.Helper()
	return both(drop(t, these, those), drop(t, those, these))
}

func both(first, second func()) func() { return func() { first(); second() } }
