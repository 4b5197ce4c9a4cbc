package hetznersim

import (
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// A load balancer's services are its listening ports. Their HTTP settings are
// accepted and not kept.

func (b *balancer) service(listenPort int) int {
	return slices.IndexFunc(b.services, func(s schema.LoadBalancerService) bool { return s.ListenPort == listenPort })
}

func (c *Cloud) addService(b *balancer, body schema.LoadBalancerActionAddServiceRequest) reply {
	switch {
	case body.ListenPort == nil || body.DestinationPort == nil:
		return invalid("listen_port", "both ports are required")
	case b.service(*body.ListenPort) >= 0:
		return refuse(http.StatusPreconditionFailed, "source_port_already_used", "the port is already in use")
	case len(b.services) >= b.kind.MaxServices:
		return refuse(http.StatusForbidden, "resource_limit_exceeded", "service limit reached")
	}
	check := &schema.LoadBalancerServiceHealthCheck{Protocol: "tcp", Port: *body.DestinationPort, Interval: 15, Timeout: 10, Retries: 3}
	if body.HealthCheck != nil {
		check.Port = valueOr(body.HealthCheck.Port, check.Port)
	}
	return c.change("add_service", b.resource(), func() {
		b.services = append(b.services, schema.LoadBalancerService{
			Protocol: body.Protocol, ListenPort: *body.ListenPort, DestinationPort: *body.DestinationPort,
			Proxyprotocol: valueOr(body.Proxyprotocol, false), HealthCheck: check,
		})
	})
}

// updateService locks the load balancer for an action even if nothing changes.
func (c *Cloud) updateService(b *balancer, body schema.LoadBalancerActionUpdateServiceRequest) reply {
	i := b.service(body.ListenPort)
	if i < 0 {
		return notFound("service")
	}
	return c.change("update_service", b.resource(), func() {
		s := &b.services[i]
		s.Protocol = valueOr(body.Protocol, s.Protocol)
		s.DestinationPort = valueOr(body.DestinationPort, s.DestinationPort)
		s.Proxyprotocol = valueOr(body.Proxyprotocol, s.Proxyprotocol)
		if body.HealthCheck != nil {
			s.HealthCheck.Port = valueOr(body.HealthCheck.Port, s.HealthCheck.Port)
		}
	})
}

func (c *Cloud) deleteService(b *balancer, body schema.LoadBalancerDeleteServiceRequest) reply {
	i := b.service(body.ListenPort)
	if i < 0 {
		return notFound("service")
	}
	return c.change("delete_service", b.resource(), func() { b.services = slices.Delete(b.services, i, i+1) })
}
