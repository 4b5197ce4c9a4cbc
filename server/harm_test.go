package server_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

// Each test here is a reply that the real autoscaler takes badly. Its comment
// says what the autoscaler would do.

// It would abandon its loop for every group.
func TestReadsOutlastACloudOutage(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		p.cutOffCloud()
		wantCode(t, p.increase(p.workers, 2), codes.OK, "")
		for range 12 {
			time.Sleep(5 * time.Minute)
			must(p.Refresh(t.Context(), &pb.RefreshRequest{}))(t)
			groups := must(p.NodeGroups(t.Context(), &pb.NodeGroupsRequest{}))(t).GetNodeGroups()
			if len(groups) != 2 || p.target(p.workers) != 5 || len(p.instances(p.workers)) != 5 {
				t.Fatalf("groups %v, target %d, instances %v", groups, p.target(p.workers), p.instances(p.workers))
			}
		}
	})
}

// After an error it would abandon every loop, or fail every scale-up.
func TestANodeOfNoGroupGetsAnEmptyID(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		for _, node := range []*pb.ExternalGrpcNode{
			nil, {Name: "control-plane"}, {Name: "n", ProviderID: "hrobot://7"}, {Name: "n", ProviderID: "hcloud://999999"},
			{Name: "n", ProviderID: "openstack:///"}, {Name: "n", ProviderID: "linode://x"}, fakeNode("%zz://", "unregistered"),
		} {
			if group := p.groupOf(node); group == nil || group.GetId() != "" {
				t.Errorf("%v is in group %v", node, group)
			}
		}
	})
}

// It would scale the group below its minimum.
func TestANodesGroupComesWithItsLimits(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		upcoming := &pb.ExternalGrpcNode{Name: "template-node-for-" + p.workers + "-42-upcoming-0", Labels: map[string]string{"cluster-autoscaler.kubernetes.io/template-node": "true"}}
		for _, node := range []*pb.ExternalGrpcNode{p.worker(0), upcoming} {
			if g := p.groupOf(node); g.GetId() != p.workers || g.GetMinSize() != 2 || g.GetMaxSize() != 9 {
				t.Errorf("%s is in group %v", node.GetName(), g)
			}
		}
	})
}

// It would count the lingering Node as the fruit of its next scale-up.
func TestANodeLeavesItsGroupWithItsMachine(t *testing.T) {
	onEachCloud(t, rig.Options{KeepNodes: true}, func(t *testing.T, p *product) {
		node := p.worker(1)
		wantCode(t, p.remove(p.workers, node), codes.OK, "")
		p.rig.Settle()
		wantCode(t, p.remove(p.workers, node), codes.OK, "")
		if group := p.groupOf(node); group.GetId() != "" || p.target(p.workers) != 2 {
			t.Errorf("group %v, target %d", group, p.target(p.workers))
		}
	})
}

// After an error it would abandon every loop. It asks for too much, and twice.
func TestDecreaseTakesBackOnlyWhatIsNotMade(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		wantCode(t, p.increase(p.workers, 1), codes.OK, "")
		p.rig.Settle()
		p.cutOffCloud()
		wantCode(t, p.increase(p.workers, 2), codes.OK, "")
		wantCode(t, p.decrease(p.workers, -3), codes.OK, "")
		wantCode(t, p.decrease(p.workers, -3), codes.OK, "")
		// A request already on its way must meet the outage too.
		time.Sleep(time.Minute)
		p.rig.Wire.Meddle(nil)
		p.rig.Settle()
		if n := len(p.rig.Servers("workers")); n != 4 || p.target(p.workers) != 4 {
			t.Errorf("%d servers, target %d; want 4", n, p.target(p.workers))
		}
	})
}

// From 1.35 any options at all take away a new node's time to start.
func TestOptionsAreDeclinedWithoutOverrides(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		_, err := p.NodeGroupGetOptions(t.Context(), &pb.NodeGroupAutoscalingOptionsRequest{Id: p.workers, Defaults: &pb.NodeGroupAutoscalingOptions{}})
		wantCode(t, err, codes.Unimplemented, "")
	})
}

// Without the template it would scale up no group; without the price, none
// under --expander=price.
func TestAnEmptyGroupHasATemplateAndItsPrice(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		var node corev1.Node
		if err := node.Unmarshal(must(p.NodeGroupTemplateNodeInfo(t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: p.empty}))(t).GetNodeBytes()); err != nil {
			t.Fatal(err)
		}
		if room := node.Status.Allocatable; room.Pods().IsZero() || room.Cpu().IsZero() || room.Memory().IsZero() {
			t.Errorf("allocatable is %v", room)
		}
		price, err := p.PricingNodePrice(t.Context(), &pb.PricingNodePriceRequest{
			Node: &pb.ExternalGrpcNode{Name: "any", Labels: node.Labels}, StartTimestamp: timestamppb.Now(), EndTimestamp: timestamppb.New(time.Now().Add(time.Hour)),
		})
		if p.rig.World.Section() == "openstack" {
			wantCode(t, err, codes.Unimplemented, "hourlyPrice")
		} else if err != nil || price.GetPrice() <= 0 {
			t.Errorf("price %v, error %v", price, err)
		}
	})
}

// With fewer it would leave the group stuck.
func TestEachUnitOfTargetIsAnInstanceOfTheGroup(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		wantCode(t, p.increase(p.empty, 3), codes.OK, "")
		ids := map[string]bool{}
		for range 120 {
			now := map[string]bool{}
			for _, instance := range p.instances(p.empty) {
				now[instance.GetId()], ids[instance.GetId()] = true, true
			}
			if len(now) != 3 || p.target(p.empty) != 3 {
				t.Fatalf("target %d, instances %v", p.target(p.empty), now)
			}
			// It goes on using an outdated id for two minutes.
			for id := range ids {
				if p.groupOf(fakeNode(id, "unregistered")).GetId() != p.empty {
					t.Fatalf("instance %s is in no group", id)
				}
			}
			time.Sleep(time.Second)
		}
	})
}

// It would ask to delete a busy machine as unregistered, without a drain.
func TestAnInstanceIsSpeltAsItsNodeSpellsIt(t *testing.T) {
	withK3s := func(s sim.Server, n *machine.Node) bool { n.ProviderID = "k3s://" + s.Name; return true }
	onEachCloud(t, rig.Options{Kubelet: withK3s}, func(t *testing.T, p *product) {
		for _, s := range p.rig.Servers("workers") {
			if !slices.ContainsFunc(p.instances(p.workers), func(i *pb.Instance) bool { return i.GetId() == "k3s://"+s.Name }) {
				t.Errorf("%s is not among %v", s.Name, p.instances(p.workers))
			}
		}
	})
}

// It asks this about the machine of a Node that has no provider ID.
func TestAReadyNodeIsNotDeletedAsUnregistered(t *testing.T) {
	withNoID := func(_ sim.Server, n *machine.Node) bool { n.ProviderID = ""; return true }
	onEachCloud(t, rig.Options{Kubelet: withNoID}, func(t *testing.T, p *product) {
		wantCode(t, p.remove(p.workers, fakeNode(p.rig.Servers("workers")[0].ProviderID, "unregistered")), codes.FailedPrecondition, "is Ready")
		wantCode(t, p.remove(p.workers, fakeNode(p.instances(p.workers)[0].GetId(), "unregistered")), codes.InvalidArgument, "not a member")
		p.rig.Settle()
		if n := len(p.rig.Servers("workers")); n != 3 {
			t.Errorf("%d servers are left", n)
		}
	})
}

// In any other state, or with no code, it would never clear the failure away.
func TestAFailedInstanceIsCreatingWithACode(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		p.rig.World.SoldOut(true)
		wantCode(t, p.increase(p.empty, 1), codes.OK, "")
		p.rig.Until("the failure", func() bool { return len(p.rig.Failed("empty")) > 0 })
		failed := p.instances(p.empty)[0]
		if s := failed.GetStatus(); s.GetInstanceState() != pb.InstanceStatus_instanceCreating || s.GetErrorInfo().GetErrorCode() == "" || s.GetErrorInfo().GetInstanceErrorClass() != 1 {
			t.Errorf("the status is %v", s)
		}
		wantCode(t, p.remove(p.empty, fakeNode(failed.GetId(), "create-error")), codes.OK, "")
		p.rig.Settle()
		if left := p.instances(p.empty); len(left) > 0 || p.target(p.empty) != 0 {
			t.Errorf("target %d, instances %v", p.target(p.empty), left)
		}
	})
}

// It would delete the node without a drain.
func TestANodeThatJoinedIsNeverAFailedCreation(t *testing.T) {
	onEachCloud(t, rig.Options{KeepNodes: true}, func(t *testing.T, p *product) {
		broken := p.rig.Servers("workers")[1]
		p.rig.World.Destroy(broken.ID)
		for range 60 {
			time.Sleep(30 * time.Second)
			for _, instance := range p.instances(p.workers) {
				if instance.GetId() == broken.ProviderID && instance.GetStatus().GetErrorInfo() != nil {
					t.Fatalf("got %v", instance)
				}
			}
		}
	})
}

// After 5 s it would back the group off, or uncordon a node that is going.
func TestChangesDoNotWaitForASlowCloud(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		p.rig.Wire.SetLatency(20 * time.Second)
		began := time.Now()
		wantCode(t, p.increase(p.workers, 2), codes.OK, "")
		wantCode(t, p.remove(p.workers, p.worker(0)), codes.OK, "")
		wantCode(t, p.decrease(p.workers, -1), codes.OK, "")
		if took := time.Since(began); took > 0 || p.target(p.workers) != 3 {
			t.Errorf("the calls took %v of simulated time, and the target is %d", took, p.target(p.workers))
		}
	})
}

func TestBadRequestsNameTheirCauseAndChangeNothing(t *testing.T) {
	onEachCloud(t, rig.Options{}, func(t *testing.T, p *product) {
		wantCode(t, p.increase("nobody", 1), codes.NotFound, "nobody")
		wantCode(t, p.increase(p.workers, 0), codes.InvalidArgument, "delta")
		wantCode(t, p.increase(p.workers, 1<<31-1), codes.InvalidArgument, "maximum of 9")
		wantCode(t, p.decrease(p.workers, 1), codes.InvalidArgument, "delta")
		wantCode(t, p.remove(p.empty, p.worker(0)), codes.InvalidArgument, "not a member")
		wantCode(t, p.remove(p.workers, p.worker(0), &pb.ExternalGrpcNode{Name: "stranger"}), codes.InvalidArgument, "stranger")
		wantCode(t, p.remove(p.workers, p.worker(0), p.worker(1)), codes.InvalidArgument, "minimum of 2")
		time.Sleep(10 * time.Minute)
		for _, request := range p.rig.Wire.Requests() {
			if request.Method != http.MethodGet && !strings.Contains(request.Path, "/auth/tokens") {
				t.Errorf("the cloud got %s %s", request.Method, request.Path)
			}
		}
	})
}
