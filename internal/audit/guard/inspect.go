package guard

import (
	"context"

	"github.com/tidyscale/tidyscale/cleanup"
)

// Inspection is a Service's load balancer and what is wrong with it. The
// Balancer's ID is empty if none was found.
type Inspection struct {
	cleanup.Balancer
	Faults []Fault
}

// Inspect compares every Service that has not opted out, once, and changes
// nothing. It gives the CCM no time, so a fault may be one that is being mended.
func Inspect(ctx context.Context, cloud cleanup.Cloud, cluster Reader) ([]Inspection, error) {
	r, err := read(ctx, cloud, cluster, nil, &reading{})
	if err != nil {
		return nil, err
	}
	inspections := make([]Inspection, len(r.subjects))
	for i, s := range r.subjects {
		inspections[i].Balancer = s.Balancer
		for _, d := range r.compare(s.Balancer) {
			inspections[i].Faults = append(inspections[i].Faults, Fault{Namespace: s.Service.Namespace, Service: s.Service.Name, Kind: d.kind, What: d.what})
		}
	}
	return inspections, nil
}
