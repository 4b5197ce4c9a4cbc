package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/daemon/admin"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

// story is one cloud's turn.
type story struct {
	*stage
	cloud  cloud
	client pb.CloudProviderClient
	out    io.Writer
}

// officeRange stands for a route that a person added, outside the pod range.
var officeRange = netip.MustParsePrefix("192.168.50.0/24")

func (s *story) play(ctx context.Context) error {
	fmt.Fprintf(s.out, "\n== %s, group %s ==\n", s.cloud.title, s.groupID())
	if err := s.scaleUp(ctx); err != nil {
		return err
	}
	// The middle one is what a resize by count would not choose.
	servers := s.cloud.Servers()
	if err := s.scaleDown(ctx, servers[1]); err != nil {
		return err
	}
	return s.heal(ctx, servers[2])
}

func (s *story) groupID() string { return s.cloud.GroupID(s.cloud.group) }

func (s *story) table(rows [][]string) {
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, "   "+strings.Join(row, "\t"))
	}
	_ = table.Flush()
}

func (s *story) scaleUp(ctx context.Context) error {
	const size = firstSize + 1
	fmt.Fprintf(s.out, "\n1. NodeGroupIncreaseSize from %d to %d\n", firstSize, size)
	if _, err := s.client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: s.groupID(), Delta: size - firstSize}); err != nil {
		return err
	}
	if err := until(ctx, "the new node to join", func() bool { return len(s.cloud.Backends()) == size && s.settled(ctx, size) }); err != nil {
		return err
	}
	servers := s.cloud.Servers()
	if len(servers) != size {
		return fmt.Errorf("the group has %d servers, not %d", len(servers), size)
	}
	rows := [][]string{{"NODE", "KNOWN BY", "SERVER", strings.ToUpper(s.cloud.member)}}
	for _, server := range servers {
		r, err := admin.Client{Address: s.http}.Resolve(ctx, server.Name)
		if err != nil {
			return err
		}
		if r.Instance.MachineID != server.ID || r.Instance.Key != server.Key {
			return fmt.Errorf("node %s is server %s, member %s, and tidyscale says %q, %q %s", server.Name, server.ID, server.Key, r.Instance.MachineID, r.Instance.Key, r.Error)
		}
		rows = append(rows, []string{server.Name, string(r.Clue), server.ID, server.Key})
	}
	if s.cloud.member == "" {
		for i := range rows {
			rows[i] = rows[i][:3]
		}
	}
	s.table(rows)
	return nil
}

// settled reports whether the server lists that many instances, all running.
func (s *story) settled(ctx context.Context, size int) bool {
	reply, err := s.client.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: s.groupID()})
	return err == nil && len(reply.GetInstances()) == size && !slices.ContainsFunc(reply.GetInstances(), func(i *pb.Instance) bool {
		return i.GetStatus().GetInstanceState() != pb.InstanceStatus_instanceRunning
	})
}

func (s *story) scaleDown(ctx context.Context, victim sim.Server) error {
	fmt.Fprintf(s.out, "\n2. NodeGroupDeleteNodes for %s\n", victim.Name)
	s.cloud.AddRoute(sim.Route{Destination: officeRange, Gateway: victim.IP})
	servers := s.cloud.Servers()
	before := s.cloud.inventory(servers)
	s.cluster.Edit(victim.Name, func(n *machine.Node) { n.Condemned = true })
	node := &pb.ExternalGrpcNode{Name: victim.Name, ProviderID: s.cluster.Node(victim.Name).ProviderID}
	if _, err := s.client.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: s.groupID(), Nodes: []*pb.ExternalGrpcNode{node}}); err != nil {
		return err
	}
	waitErr := until(ctx, "the deletion and its cleanup", func() bool { return s.settled(ctx, len(servers)-1) && s.cleaned(ctx, victim) })
	rows, err := compare(before, s.cloud.inventory(servers), victim)
	s.table(rows)
	return errors.Join(waitErr, err)
}

// cleaned reports whether only the second look is left of a machine's cleanup.
func (s *story) cleaned(ctx context.Context, victim sim.Server) bool {
	status, err := admin.Client{Address: s.http}.Status(ctx)
	for _, group := range status.Groups {
		if len(group.Work) > 0 {
			return false
		}
	}
	for _, cleaner := range status.Cleanup {
		for _, work := range cleaner.Work {
			if work.MachineID == victim.ID && work.Step != string(cleanup.Recheck) {
				return false
			}
		}
	}
	return err == nil
}

func (s *story) heal(ctx context.Context, live sim.Server) error {
	fmt.Fprintf(s.out, "\n3. Something else takes %s out of the load balancer\n", live.Name)
	servers := s.cloud.Servers()
	before, nudged := s.cloud.inventory(servers), s.nudge(ctx)
	s.cloud.DropBackend(live)
	left := len(s.cloud.Backends())
	if err := until(ctx, "the guard to repair the load balancer", func() bool { return slices.ContainsFunc(s.cloud.Backends(), reaching(live)) }); err != nil {
		return err
	}
	if after := s.cloud.inventory(servers); len(after) != len(before) {
		return fmt.Errorf("the cloud had %v, and after the repair has %v", before, after)
	}
	if s.nudge(ctx) == nudged {
		return errors.New("the guard repaired without first asking the cloud controller manager")
	}
	fmt.Fprintf(s.out, "   The guard annotated Service %s, saw no controller act, and added the backend: %d of %d became %d of %[3]d.\n",
		s.cloud.service, left, len(servers), len(s.cloud.Backends()))
	return nil
}

func (s *story) nudge(ctx context.Context) string {
	service, _ := s.cluster.Service(ctx, "default", s.cloud.service) // This cluster is never down.
	return service.Annotations[guard.ResyncAnnotation]
}

func reaching(server sim.Server) func(sim.Backend) bool {
	return func(b sim.Backend) bool { return b.Reaches(server) }
}
