// Package hetzner reads and removes the network routes and load-balancer
// targets of a Hetzner Cloud project.
package hetzner

import (
	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
)

// Config says which routes are looked at.
type Config struct {
	// Network is an id or a name. Without one, all of the project's networks
	// are read: servers may have been attached by something else.
	Network string
	// Lenient treats a network that doesn't exist as none.
	Lenient bool
}

// New makes no request.
func New(client *hetznerclient.Client, config Config) cleanup.Cloud {
	return cleanup.Cloud{
		Name:      "hetzner",
		Naming:    hetznerclient.Naming,
		Machines:  machines{client},
		Router:    router{client, config},
		Balancers: balancers{client, &observedDefaults{}},
	}
}

func parseID(kind, text string) (int64, error) {
	id, ok := hetznerclient.ParseID(text)
	if !ok {
		return 0, fault.Errorf(fault.Permanent, "%q is not the id of a %s", text, kind)
	}
	return id, nil
}

// verdict decides what a failed removal means, from whether the thing is still
// there. Hetzner's codes for "no such route" and for a target that it lists
// but won't remove are not documented, so none is taken at its word.
func verdict(err error, present func() (bool, error)) error {
	if err == nil {
		return nil
	}
	there, readErr := present()
	switch {
	case readErr != nil:
		return fault.Errorf(fault.OutcomeUnknown, "%w, and then %w", err, readErr)
	case !there:
		return nil
	case fault.Is(err, fault.NotFound):
		return fault.Errorf(fault.Permanent, "%w; Hetzner still lists it, so only its support can remove it", err)
	}
	return err
}
