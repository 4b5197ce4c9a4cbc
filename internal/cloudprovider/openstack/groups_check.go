package openstack

import (
	"context"
	"fmt"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// check reads each group as scaling would, and so proves its stack's wiring.
func (g Groups) check(ctx context.Context, client *openstackclient.Client) []cloudprovider.Finding {
	var findings []cloudprovider.Finding
	if g.Magnum != nil {
		findings = g.Magnum.check(ctx, client)
	}
	for _, group := range g.Heat {
		findings = append(findings, checkStack(ctx, "Heat group "+group.Name, group.driver(client))...)
	}
	return findings
}

func (m *Magnum) check(ctx context.Context, client *openstackclient.Client) []cloudprovider.Finding {
	source, err := m.source(client)
	if err != nil {
		return []cloudprovider.Finding{{Check: "Magnum settings", Severity: cloudprovider.Failure, Message: err.Error(), Fix: "Correct the setting."}}
	}
	specs, err := source.Groups(ctx)
	cluster := cloudprovider.Finding{Check: "Magnum cluster " + m.Cluster, Severity: cloudprovider.OK, Message: fmt.Sprintf("uses the Heat driver; node groups to scale: %d", len(specs))}
	switch {
	case err != nil:
		cluster.Severity, cluster.Message = cloudprovider.Failure, err.Error()
		cluster.Fix = "Check the names of the cluster and its node groups, and that the credentials are for its project and region."
	case len(specs) == 0:
		cluster.Severity, cluster.Message = cloudprovider.Warning, fmt.Sprintf("no node group has both a max_node_count and one of the roles %q", m.DiscoverRoles)
		cluster.Fix = fmt.Sprintf("Run `openstack coe nodegroup update %s <group> replace /max_node_count=<n>`.", m.Cluster)
	}
	findings := []cloudprovider.Finding{cluster}
	if session, err := client.Session(ctx); err == nil && source.Creator() != "" && source.Creator() != session.User.ID {
		findings = append(findings, cloudprovider.Finding{
			Check: cluster.Check, Severity: cloudprovider.Warning,
			Message: fmt.Sprintf("user %s did not create it: resizes fail unless the credentials can create trusts, and then they break the cluster's own trust", session.User.Name),
			Fix:     "Sign in as the cluster's creator, or with the cluster's trust.",
		})
	}
	for _, spec := range specs {
		findings = append(findings, checkStack(ctx, "Magnum group "+spec.ID, spec.Driver)...)
	}
	return findings
}

func checkStack(ctx context.Context, name string, driver nodegroups.Driver) []cloudprovider.Finding {
	observation, err := driver.Observe(ctx)
	if err != nil {
		return []cloudprovider.Finding{{Check: name, Severity: cloudprovider.Failure, Message: err.Error(), Fix: "See \"What a stack must look like\" in docs/openstack.md."}}
	}
	findings := []cloudprovider.Finding{{Check: name, Severity: cloudprovider.OK, Message: fmt.Sprintf("its stack can remove a chosen member; members: %d", len(observation.Members))}}
	warn := func(message, fix string) {
		findings = append(findings, cloudprovider.Finding{Check: name, Severity: cloudprovider.Warning, Message: message, Fix: fix})
	}
	if observation.Trouble != "" {
		warn(observation.Trouble, "Remove the cause; the next resize tries again whatever failed.")
	}
	for _, warning := range observation.Warnings {
		warn(warning, "See \"Warnings\" in docs/openstack.md.")
	}
	for _, member := range observation.Members {
		if member.Failure != nil {
			warn(fmt.Sprintf("member %s: %s", member.Key, member.Failure.Message), "The autoscaler removes failed members. If this one stays, look at it with `openstack stack failures list`.")
		}
	}
	if _, err := driver.Template(ctx); err != nil {
		warn(err.Error(), "Until its flavor can be read, the group cannot grow from zero.")
	}
	return findings
}
