package ccm

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/daemon/engine"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
)

// command assembles tidyscale afresh, as a command that takes no Lease does.
func (m *memory) command() (*engine.Engine, []*cloudprovider.Account) {
	opened, err := m.rig.Open()
	check(m.t, err)
	accounts := []*cloudprovider.Account{opened}
	return engine.New(engine.Config{
		Accounts: accounts, Cluster: m.rig.Cluster, Policy: m.rig.Policy, Sweep: m.rig.Sweep, Guard: m.rig.Guard, Events: func(event.Event) {},
	}), accounts
}

func (m *memory) doctor() []doctor.Finding {
	core, accounts := m.command()
	check(m.t, core.Survey(m.t.Context()))
	return doctor.Examine(m.t.Context(), doctor.Subject{
		Accounts: accounts, PodCIDRs: m.rig.Policy.PodCIDRs, Groups: core.Groups, Kubernetes: inspectable{m.rig.Cluster},
	})
}

func (m *memory) sweep(enforce bool) sweep.Report {
	mode := cleanup.Report
	if enforce {
		mode = cleanup.Enforce
	}
	core, _ := m.command()
	report, err := core.Sweepers[0].Once(m.t.Context(), mode, sweep.CommandLimit)
	check(m.t, err)
	return report
}

// inspectable is a cluster in memory as doctor sees it. It has no RBAC.
type inspectable struct{ *cluster.Cluster }

func (inspectable) MissingRights(context.Context, kube.Features) ([]kube.Right, error) {
	return nil, nil
}

func (c inspectable) InspectNodes(context.Context) ([]kube.NodeDetail, error) {
	size := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("3814Mi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	var details []kube.NodeDetail
	for _, node := range c.All() {
		details = append(details, kube.NodeDetail{Node: node, AllLabels: labelsOf(node), Capacity: size, Allocatable: size})
	}
	return details, nil
}
