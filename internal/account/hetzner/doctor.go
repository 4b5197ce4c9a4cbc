package hetzner

import (
	"context"
	"fmt"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/account"
	cloud "github.com/tidyscale/tidyscale/internal/cloud/hetzner"
	"github.com/tidyscale/tidyscale/internal/cloudapi"
	driver "github.com/tidyscale/tidyscale/nodegroups/hetzner"
)

// doctor runs the read-only checks of a project.
type doctor struct {
	client   *cloud.Client
	settings *Settings
	cloud    cleanup.Cloud
	// drivers are in the order of the settings' groups.
	drivers []*driver.Driver
}

func (d doctor) run(ctx context.Context) []account.Finding {
	var findings []account.Finding
	if cloudapi.InClear(d.settings.Endpoint) {
		findings = append(findings, account.Finding{Check: "endpoint", Severity: account.Warning, Message: clearText, Fix: "Use https, and then replace the token."})
	}
	servers, err := d.cloud.Machines.List(ctx)
	if err != nil {
		return append(findings, account.Finding{Check: "API", Severity: account.Failure, Message: err.Error(), Fix: "Check the token and the endpoint."})
	}
	findings = append(findings, account.Finding{
		Check: "API", Severity: account.OK,
		Message: fmt.Sprintf("the token reads the project's %d servers; whether it may write can't be checked without writing", len(servers)),
	})
	if remaining, limit := d.client.Budget(); limit > 0 {
		finding := account.Finding{Check: "request budget", Severity: account.OK, Message: fmt.Sprintf("%d of %d requests are left", remaining, limit)}
		if remaining < limit/2 {
			finding.Severity, finding.Fix = account.Warning, "Find what else uses the project's budget. Sweeps and then scale-ups pause when it runs low."
		}
		findings = append(findings, finding)
	}
	if _, err := d.cloud.Router.Tables(ctx); err != nil {
		findings = append(findings, account.Finding{Check: "network", Severity: account.Failure, Message: err.Error(), Fix: "Give the id or name of a network in the token's project."})
	}
	for i, g := range d.settings.Groups {
		findings = append(findings, checkGroup(ctx, g, d.drivers[i])...)
	}
	return findings
}

func checkGroup(ctx context.Context, g Group, d *driver.Driver) []account.Finding {
	check := "group " + g.Name
	warnings, err := d.Check(ctx, g.Max)
	findings := []account.Finding{{Check: check, Severity: account.OK, Message: fmt.Sprintf("everything that a new %s in %s needs is there", g.Type, g.Location)}}
	if err != nil {
		findings[0] = account.Finding{Check: check, Severity: account.Failure, Message: err.Error(), Fix: "Correct the group's settings. Until then it can't grow."}
	}
	if g.inline == nil && g.UserDataFile == "" {
		warnings = append(warnings, "the group has no user data, so its servers join the cluster only if their image makes them")
	}
	for _, warning := range warnings {
		findings = append(findings, account.Finding{Check: check, Severity: account.Warning, Message: warning, Fix: "Correct the group's settings or the project, unless this is intended."})
	}
	return findings
}
