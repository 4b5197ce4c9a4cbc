package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/nodegroups"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

func (s *service) PricingNodePrice(_ context.Context, r *pb.PricingNodePriceRequest) (*pb.PricingNodePriceResponse, error) {
	hours, err := hoursOf(r)
	if err != nil {
		return nil, err
	}
	hourly, err := s.provider.NodePrice(nodeRef(r.GetNode()))
	return &pb.PricingNodePriceResponse{Price: hourly * hours}, err
}

func (s *service) PricingPodPrice(_ context.Context, r *pb.PricingPodPriceRequest) (*pb.PricingPodPriceResponse, error) {
	hours, err := hoursOf(r)
	if err != nil {
		return nil, err
	}
	encoded := r.GetPodBytes()
	if len(encoded) == 0 {
		encoded = r.GetPod()
	}
	pod, err := requestsOf(encoded)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", nodegroups.ErrInvalid, err)
	}
	hourly, err := s.provider.PodPrice(pod)
	return &pb.PricingPodPriceResponse{Price: hourly * hours}, err
}

// The numbers of Pod.spec, PodSpec.containers and Container.resources in Kubernetes' protobuf.
const podSpec, specContainers, containerResources = 2, 2, 8

// requestsOf unpacks only the resources of a Pod's containers. An empty container
// takes two bytes to send, and hundreds to hold.
func requestsOf(encoded []byte) (*corev1.Pod, error) {
	if len(encoded) > maxPodSize {
		return nil, fmt.Errorf("the Pod has %d bytes; the limit is %d", len(encoded), maxPodSize)
	}
	var pod corev1.Pod
	addContainer := func(container []byte) error {
		if len(pod.Spec.Containers) == maxContainers {
			return fmt.Errorf("the Pod has more than %d containers", maxContainers)
		}
		var resources corev1.ResourceRequirements
		err := eachField(container, only(containerResources, resources.Unmarshal))
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Resources: resources})
		return err
	}
	err := eachField(encoded, only(podSpec, func(spec []byte) error {
		return eachField(spec, only(specContainers, addContainer))
	}))
	if len(encoded) == 0 || err != nil {
		return nil, errors.Join(errors.New("pod_bytes must hold a Pod in Kubernetes' protobuf encoding"), err)
	}
	return &pod, nil
}

// period is what the two pricing requests share.
type period interface {
	GetStartTimestamp() *timestamppb.Timestamp
	GetEndTimestamp() *timestamppb.Timestamp
	GetStartTime() *timestamppb.Timestamp
	GetEndTime() *timestamppb.Timestamp
}

func hoursOf(p period) (float64, error) {
	start, end := cmp.Or(p.GetStartTimestamp(), p.GetStartTime()), cmp.Or(p.GetEndTimestamp(), p.GetEndTime())
	if !start.IsValid() || !end.IsValid() || end.AsTime().Before(start.AsTime()) {
		return 0, fmt.Errorf("%w: a price needs a startTimestamp, and an endTimestamp that is not before it", nodegroups.ErrInvalid)
	}
	return end.AsTime().Sub(start.AsTime()).Hours(), nil
}
