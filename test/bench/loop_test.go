//go:build e2e

package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

type timings []time.Duration

func (t *timings) time(call func() error) error {
	began := time.Now()
	err := call()
	*t = append(*t, time.Since(began))
	return err
}

// percentile is in milliseconds.
func (t timings) percentile(p int) float64 {
	slices.Sort(t)
	return t[(len(t)-1)*p/100].Seconds() * 1000
}

func result[T any](_ T, err error) error { return err }

// BenchmarkLoop replays the loop of autoscaler 1.36 until it has made 150,000
// reads. Each is followed by one to an empty handler, so both meet the same noise.
func BenchmarkLoop(b *testing.B) {
	for _, size := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(size, "Nodes"), func(b *testing.B) {
			f, baseline := newFleet(b, sim.Layout{}, size), startBaseline(b)
			var reads, empty timings
			read := func(node *pb.ExternalGrpcNode, call func() error) {
				check(b, reads.time(call))
				check(b, empty.time(func() error {
					return result(baseline.NodeGroupForNode(b.Context(), &pb.NodeGroupForNodeRequest{Node: node}))
				}))
			}
			for b.Loop() {
				for len(reads) < 150_000 {
					f.loop(b.Context(), read)
				}
			}
			peak := f.memory(b, "VmHWM")
			changes := f.changeTenAtOnce(b)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(reads.percentile(99), "read-p99-ms")
			b.ReportMetric(empty.percentile(99), "empty-p99-ms")
			b.ReportMetric(reads.percentile(99)/empty.percentile(99), "p99-ratio")
			b.ReportMetric(changes.percentile(99), "change-p99-ms")
			b.ReportMetric(peak, "loop-peak-MiB")
			b.ReportMetric(f.memory(b, "VmHWM"), "peak-MiB")
		})
	}
}

// loop makes the calls of one loop in which every group is growing.
func (f *fleet) loop(ctx context.Context, read func(*pb.ExternalGrpcNode, func() error)) {
	f.readGroups(ctx, read)
	f.readNodes(ctx, read)
}

// readGroups makes the calls of a loop that don't name a node.
func (f *fleet) readGroups(ctx context.Context, read func(*pb.ExternalGrpcNode, func() error)) {
	read(nil, func() error { return result(f.Refresh(ctx, &pb.RefreshRequest{})) })
	read(nil, func() error { return result(f.NodeGroups(ctx, &pb.NodeGroupsRequest{})) })
	for i := range f.groups {
		id := fmt.Sprint("pool", i)
		read(nil, func() error { return result(f.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: id})) })
		for range 3 {
			read(nil, func() error { return result(f.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: id})) })
		}
	}
}

func (f *fleet) readNodes(ctx context.Context, read func(*pb.ExternalGrpcNode, func() error)) {
	for i, node := range f.nodes {
		group := f.servers[i].Group
		read(node, func() error {
			reply, err := f.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: node})
			if err == nil && reply.GetNodeGroup().GetId() != group {
				return fmt.Errorf("%s is in %v", node.GetName(), reply)
			}
			return err
		})
		for range 4 {
			read(nil, func() error {
				_, err := f.NodeGroupGetOptions(ctx, &pb.NodeGroupAutoscalingOptionsRequest{Id: group})
				if status.Code(err) == codes.Unimplemented {
					return nil
				}
				return err
			})
		}
	}
}

// changeTenAtOnce makes 300 changing calls while the cloud takes 30 s to
// answer. The ten of a round are for one group, so they contend for its record.
func (f *fleet) changeTenAtOnce(b *testing.B) timings {
	f.cloud.Wire.SetLatency(30 * time.Second)
	var all timings
	perPool := len(f.nodes) / pools
	for round := range 30 {
		var (
			calls errgroup.Group
			took  [10]timings
		)
		id := fmt.Sprint("pool", round%pools)
		for i := range took {
			calls.Go(func() error {
				return took[i].time(func() error {
					if victim := round/pools*len(took) + i; victim < perPool && i%2 == 0 {
						node := f.nodes[round%pools*perPool+victim]
						return result(f.NodeGroupDeleteNodes(b.Context(), &pb.NodeGroupDeleteNodesRequest{Id: id, Nodes: []*pb.ExternalGrpcNode{node}}))
					}
					return result(f.NodeGroupIncreaseSize(b.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: 1}))
				})
			})
		}
		check(b, calls.Wait())
		all = append(all, slices.Concat(took[:]...)...)
		time.Sleep(100 * time.Millisecond)
	}
	return all
}

// BenchmarkChurn adds ten machines and deletes them again, 60 times over, and
// compares the process after the first third with the process at the end.
func BenchmarkChurn(b *testing.B) {
	const rounds, size = 60, 1000
	f := newFleet(b, sim.Layout{Step: 50 * time.Millisecond}, size)
	for b.Loop() {
		for round := 1; round <= rounds; round++ {
			f.cloud.World.(interface{ SetBudget(int) }).SetBudget(3600)
			check(b, result(f.NodeGroupIncreaseSize(b.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: "pool0", Delta: 10})))
			request := &pb.NodeGroupDeleteNodesRequest{Id: "pool0"}
			for _, s := range f.cloud.AwaitSize(b, "pool0", size/pools+10)[size/pools:] {
				request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{Name: s.Name, ProviderID: s.ProviderID})
			}
			stage.Await(b, func() error { return result(f.NodeGroupDeleteNodes(b.Context(), request)) })
			f.cloud.AwaitSize(b, "pool0", size/pools)
			f.loop(b.Context(), func(_ *pb.ExternalGrpcNode, call func() error) { check(b, call()) })
			if when := map[int]string{rounds / 3: "early", rounds: "late"}[round]; when != "" {
				defer b.ReportMetric(f.memory(b, "VmRSS"), when+"-MiB")
				defer b.ReportMetric(f.metric(b, "go_goroutines"), when+"-goroutines")
			}
		}
	}
	b.ReportMetric(0, "ns/op")
}
