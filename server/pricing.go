package server

import (
	"cmp"
	"context"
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
	var pod corev1.Pod
	if len(encoded) == 0 || pod.Unmarshal(encoded) != nil {
		return nil, fmt.Errorf("%w: pod_bytes must hold a Pod in Kubernetes' protobuf encoding", nodegroups.ErrInvalid)
	}
	hourly, err := s.provider.PodPrice(&pod)
	return &pb.PricingPodPriceResponse{Price: hourly * hours}, err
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
