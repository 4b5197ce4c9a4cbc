package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

const (
	// evictAfter is the autoscaler's --node-delete-delay-after-taint.
	evictAfter = 3 * time.Second
	drainTime  = time.Second
)

// requests counts make-believe ones, which go to each backend in turn.
type requests struct{ sent, failed int }

// compareTraffic plays one scale-down without early detach and one with it.
func compareTraffic(ctx context.Context, options Options, out io.Writer) error {
	fmt.Fprintln(out, "\n== Requests during a scale-down ==")
	fmt.Fprintln(out, "\nThe demo taints a node, evicts its pod and has it deleted, while it deals requests to the simulated")
	fmt.Fprintln(out, "load balancer's backends in turn. One that reaches the node after the eviction fails.")
	counts := map[cleanup.Mode]requests{}
	for _, mode := range []cleanup.Mode{cleanup.Off, cleanup.Enforce} {
		const group = "workers"
		world := hetznersim.NewWorld(sim.Layout{Step: playStep, Groups: []sim.Group{{Name: group, Min: 1, Max: 3, Size: 3}}})
		options.earlyDetach = mode
		err := onStage(ctx, options, []cloud{{World: world, group: group, service: "web"}}, serveCheck, func(ctx context.Context, s *stage) error {
			return s.connect(ctx, func(client pb.CloudProviderClient) (err error) {
				counts[mode], err = s.scaleDownUnderLoad(ctx, client)
				return err
			})
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "   early-detach: %-8s %3d of %d requests failed\n", mode, counts[mode].failed, counts[mode].sent)
	}
	if failed := counts[cleanup.Enforce].failed; failed > 0 {
		return fmt.Errorf("wrong outcome: %d requests failed with early detach", failed)
	}
	fmt.Fprintf(out, "   Early detach saved %d requests.\n", counts[cleanup.Off].failed)
	return nil
}

func (s *stage) scaleDownUnderLoad(ctx context.Context, client pb.CloudProviderClient) (count requests, err error) {
	c := s.clouds[0]
	victim, evicted := c.Servers()[1], false
	sendUntil := func(what string, done func() bool) error {
		return until(ctx, what, func() bool {
			backends := c.Backends()
			if len(backends) == 0 || (evicted && backends[count.sent%len(backends)].Reaches(victim)) {
				count.failed++
			}
			count.sent++
			return done()
		})
	}
	s.cluster.Edit(victim.Name, func(n *machine.Node) { n.Condemned = true })
	tainted := time.Now()
	if err := sendUntil("the drain", func() bool {
		evicted = time.Since(tainted) > evictAfter
		return time.Since(tainted) > evictAfter+drainTime
	}); err != nil {
		return count, err
	}
	node := &pb.ExternalGrpcNode{Name: victim.Name, ProviderID: victim.ProviderID}
	if _, err := client.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: c.GroupID(c.group), Nodes: []*pb.ExternalGrpcNode{node}}); err != nil {
		return count, err
	}
	err = sendUntil("the deletion", func() bool { return s.cluster.Node(victim.Name) == nil })
	return count, err
}
