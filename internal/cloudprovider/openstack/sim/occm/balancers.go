package occm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const balancerAnnotation = "loadbalancer.openstack.org/load-balancer-id"

type balancers struct{ provider }

type balancer struct {
	Status string `json:"provisioning_status"`
	VIP    string `json:"vip_address"`
}

type reference struct{ ID string }

type listener struct {
	Port      int32       `json:"protocol_port"`
	PoolID    string      `json:"default_pool_id"`
	Balancers []reference `json:"loadbalancers"`
}

func (b balancers) Ensure(service *corev1.Service, nodes []*machine.Node) error {
	if len(nodes) == 0 {
		return errors.New("there are no Nodes")
	}
	sources := service.Spec.LoadBalancerSourceRanges
	if len(sources) == 0 {
		sources = []string{"0.0.0.0/0"}
	}
	if id := service.Annotations[balancerAnnotation]; id != "" {
		return b.sync(id, service, nodes, sources)
	}
	id, err := b.create(service)
	if err != nil {
		return err
	}
	return errors.Join(b.sync(id, service, nodes, sources), b.publish(id, service))
}

// Update has the fault of kubernetes/cloud-provider-openstack#2699: it never
// reads the Service's source ranges, and so syncs the rules as if it had none.
func (b balancers) Update(service *corev1.Service, nodes []*machine.Node) error {
	return b.sync(service.Annotations[balancerAnnotation], service, nodes, nil)
}

// sync fails at once if someone else is changing the load balancer.
func (b balancers) sync(id string, service *corev1.Service, nodes []*machine.Node, sources []string) error {
	lb, err := b.read(id)
	if err != nil {
		return err
	}
	if lb.Status != "ACTIVE" {
		return fmt.Errorf("the load balancer is %s", lb.Status)
	}
	listeners, err := list[listener](b.octavia, nil, "lbaas", "listeners")
	if err != nil {
		return err
	}
	for _, port := range service.Spec.Ports {
		at := slices.IndexFunc(listeners, func(l listener) bool { return l.Balancers[0].ID == id && l.Port == port.Port })
		if at < 0 {
			return fmt.Errorf("port %d has no listener, and adding one is not simulated", port.Port)
		}
		if err := b.syncMembers(id, listeners[at].PoolID, port.NodePort, nodes); err != nil {
			return err
		}
	}
	return b.syncGroup(service, nodes, sources)
}

func (b balancers) create(service *corev1.Service) (id string, err error) {
	name := fmt.Sprintf("kube_service_%s_%s_%s", b.ClusterName, service.Namespace, service.Name)
	id, err = create(b.octavia, "lbaas/loadbalancers", "loadbalancer", object{"name": name, "provider": b.Provider, "vip_subnet_id": b.SubnetID})
	if err := b.awaitActive(id, err); err != nil {
		return "", err
	}
	for _, port := range service.Spec.Ports {
		listener, err := create(b.octavia, "lbaas/listeners", "listener",
			object{"loadbalancer_id": id, "protocol": port.Protocol, "protocol_port": port.Port, "tags": []string{name}})
		if err := b.awaitActive(id, err); err != nil {
			return "", err
		}
		_, err = create(b.octavia, "lbaas/pools", "pool", object{"listener_id": listener})
		if err := b.awaitActive(id, err); err != nil {
			return "", err
		}
	}
	return id, nil
}

func (b balancers) publish(id string, service *corev1.Service) error {
	lb, err := b.read(id)
	if err != nil {
		return err
	}
	current, err := b.Cluster.Service(context.Background(), service.Namespace, service.Name)
	if err != nil || current == nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&current.ObjectMeta, balancerAnnotation, id)
	current.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: lb.VIP}}
	b.Cluster.SetService(current)
	return nil
}

func (b balancers) read(id string) (balancer, error) {
	return get[balancer](b.octavia, "loadbalancer", "lbaas", "loadbalancers", id)
}

// awaitActive follows a change, and returns its error if it was refused.
func (b balancers) awaitActive(id string, refused error) error {
	if refused != nil {
		return refused
	}
	for ; ; time.Sleep(time.Second) {
		switch lb, err := b.read(id); {
		case err != nil, lb.Status == "ACTIVE":
			return err
		case lb.Status == "ERROR":
			return errors.New("the load balancer is in ERROR")
		}
	}
}
