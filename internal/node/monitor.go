package node

import (
	"context"
	"runtime/debug"

	"github.com/tideway/tideway/internal/monitor"
	"github.com/tideway/tideway/internal/wire"
)

var (
	infoMetric    = monitor.Gauge("node_info", "Always 1: the labels say which node this is.", "name", "role", "version")
	membersMetric = monitor.Gauge("gossip_members", "Live nodes that this one knows of, itself included.", "role")
)

// Version is what Go made of the tag or commit that this program was built from.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return ""
}

// Monitor serves plain HTTP at the node's address until ctx ends.
func (n *Node) Monitor(ctx context.Context, s monitor.Subject) error {
	own, version := s.Collect, Version()
	s.Collect = func(emit monitor.Emit) {
		emit(infoMetric, 1, n.Self.Name, n.Self.Role, version)
		for _, role := range []string{wire.CoordinatorRole, wire.WorkerRole} {
			emit(membersMetric, float64(len(n.Gossip.Members(role))), role)
		}
		own(emit)
	}
	return s.Serve(ctx, n.web, n.Log)
}
