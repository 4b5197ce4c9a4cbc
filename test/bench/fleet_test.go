//go:build e2e

package bench

import (
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

const pools = 5

// fleet is the built binary, with its journal in ConfigMaps, serving Hetzner
// groups whose machines are Nodes of a real API server.
type fleet struct {
	*stage.Server
	cloud      *stage.Cloud
	cluster    *stage.Cluster
	kubeconfig string
	groups     int
	servers    []sim.Server
	nodes      []*pb.ExternalGrpcNode
}

// newFleet has five groups and one Service.
func newFleet(b *testing.B, layout sim.Layout, size int) *fleet {
	f := prepareFleet(b, layout, size, pools)
	f.cluster.AddService(b, f.cloud.Service())
	f.serve(b)
	return f
}

// prepareFleet makes the servers and their Nodes, and leaves tidyscale to [fleet.serve].
func prepareFleet(b *testing.B, layout sim.Layout, size, groups int) *fleet {
	for i := range groups {
		layout.Groups = append(layout.Groups, sim.Group{Name: fmt.Sprint("pool", i), Size: size / groups, Max: size + 1000})
	}
	f := &fleet{cloud: stage.NewCloud(b, hetznersim.NewWorld(layout)), cluster: stage.NewCluster(b), groups: groups}
	f.servers = f.cloud.Servers()
	var registering errgroup.Group
	registering.SetLimit(16)
	for i, s := range f.servers {
		node := realisticNode(s, i)
		f.nodes = append(f.nodes, &pb.ExternalGrpcNode{Name: node.Name, ProviderID: s.ProviderID, Labels: node.Labels, Annotations: node.Annotations})
		registering.Go(func() error {
			_, err := f.cluster.CoreV1().Nodes().Create(b.Context(), node.DeepCopy(), metav1.CreateOptions{})
			return err
		})
	}
	check(b, registering.Wait())
	f.kubeconfig = f.cluster.Admit(b, kube.DefaultInstance, stage.Scaling)
	return f
}

// serve starts tidyscale and waits until it offers every group.
func (f *fleet) serve(b *testing.B) {
	config, env := stage.Configure(b, nil, f.cloud)
	f.Server = stage.Serve(b, env, "--config="+config, "--kubeconfig="+f.kubeconfig, "--pod-cidr=10.128.0.0/9")
	stage.Await(b, func() error {
		if _, err := f.Refresh(b.Context(), &pb.RefreshRequest{}); err != nil {
			return err
		}
		groups, err := f.NodeGroups(b.Context(), &pb.NodeGroupsRequest{})
		if err == nil && len(groups.GetNodeGroups()) < f.groups {
			return fmt.Errorf("only %d groups are offered", len(groups.GetNodeGroups()))
		}
		return err
	})
}

// realisticNode has the list of images that makes up most of a real Node.
func realisticNode(s sim.Server, n int) *corev1.Node {
	node := stage.NodeOf(s, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(128 + n/256), byte(n), 0}), 24))
	for i := range 25 {
		name := fmt.Sprint("registry.example/team/application-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064x", name, i), name + ":v1.2.3"}, SizeBytes: 1 << 27})
	}
	return node
}

// memory returns a figure of /proc/PID/status in MiB.
func (f *fleet) memory(b *testing.B, figure string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.PID()))
	check(b, err)
	return number(b, string(status), figure+`:\s+`) / 1024
}

func (f *fleet) metric(b *testing.B, name string) float64 {
	return number(b, f.Get("/metrics"), name+" ")
}

func number(b *testing.B, text, prefix string) float64 {
	found := regexp.MustCompile(`(?m)^` + prefix + `([0-9.e+]+)`).FindStringSubmatch(text)
	if found == nil {
		b.Fatalf("no line starts with %q", prefix)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	check(b, err)
	return value
}
