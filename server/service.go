package server

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"google.golang.org/protobuf/types/known/anypb"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/nodegroups"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

// Provider is what the server needs of a [nodegroups.Provider].
type Provider interface {
	// Refresh fails while this replica may change nothing.
	Refresh() error
	Groups() []nodegroups.Group
	GroupFor(node nodegroups.NodeRef) (nodegroups.Group, bool)
	TargetSize(id string) (int, error)
	Instances(id string) ([]nodegroups.Instance, error)

	Increase(ctx context.Context, id string, delta int) error
	Decrease(ctx context.Context, id string, delta int) error
	Delete(ctx context.Context, id string, nodes []nodegroups.NodeRef) error

	TemplateNode(id string) (*corev1.Node, error)
	Options(id string) (nodegroups.Options, error)
	NodePrice(node nodegroups.NodeRef) (hourly float64, err error)
	PodPrice(pod *corev1.Pod) (hourly float64, err error)
	GPULabel() string
	GPUTypes() []string
}

type service struct {
	pb.UnimplementedCloudProviderServer
	provider Provider
	log      *slog.Logger
	// warned holds the ids of groups whose overrides have been warned about.
	warned sync.Map
}

const (
	termPatience = 2 * time.Second
	termPoll     = 10 * time.Millisecond
)

// awaitTerm gives this replica a moment to start leading. It contends only
// once it is called, so without this every first call would be refused.
func (s *service) awaitTerm(ctx context.Context) error {
	var refusal error
	leads := func(context.Context) (bool, error) {
		refusal = s.provider.Refresh()
		return refusal == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, termPoll, termPatience, true, leads); err != nil {
		return refusal
	}
	return nil
}

func (s *service) Refresh(ctx context.Context, _ *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	return &pb.RefreshResponse{}, s.awaitTerm(ctx)
}

func (s *service) Cleanup(context.Context, *pb.CleanupRequest) (*pb.CleanupResponse, error) {
	return &pb.CleanupResponse{}, nil
}

func (s *service) NodeGroups(context.Context, *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	return &pb.NodeGroupsResponse{NodeGroups: each(s.provider.Groups(), wireGroup)}, nil
}

// NodeGroupForNode never fails: one error stops the autoscaler for all groups.
func (s *service) NodeGroupForNode(_ context.Context, r *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	group, ok := s.provider.GroupFor(nodeRef(r.GetNode()))
	if !ok {
		return &pb.NodeGroupForNodeResponse{NodeGroup: &pb.NodeGroup{}}, nil
	}
	return &pb.NodeGroupForNodeResponse{NodeGroup: wireGroup(group)}, nil
}

func (s *service) NodeGroupTargetSize(_ context.Context, r *pb.NodeGroupTargetSizeRequest) (*pb.NodeGroupTargetSizeResponse, error) {
	size, err := s.provider.TargetSize(r.GetId())
	return &pb.NodeGroupTargetSizeResponse{TargetSize: wireSize(size)}, err
}

func (s *service) NodeGroupNodes(_ context.Context, r *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	instances, err := s.provider.Instances(r.GetId())
	return &pb.NodeGroupNodesResponse{Instances: each(instances, wireInstance)}, err
}

func (s *service) NodeGroupIncreaseSize(ctx context.Context, r *pb.NodeGroupIncreaseSizeRequest) (*pb.NodeGroupIncreaseSizeResponse, error) {
	if err := s.awaitTerm(ctx); err != nil {
		return nil, err
	}
	return &pb.NodeGroupIncreaseSizeResponse{}, s.provider.Increase(ctx, r.GetId(), int(r.GetDelta()))
}

func (s *service) NodeGroupDecreaseTargetSize(ctx context.Context, r *pb.NodeGroupDecreaseTargetSizeRequest) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	if err := s.awaitTerm(ctx); err != nil {
		return nil, err
	}
	return &pb.NodeGroupDecreaseTargetSizeResponse{}, s.provider.Decrease(ctx, r.GetId(), int(r.GetDelta()))
}

func (s *service) NodeGroupDeleteNodes(ctx context.Context, r *pb.NodeGroupDeleteNodesRequest) (*pb.NodeGroupDeleteNodesResponse, error) {
	if err := s.awaitTerm(ctx); err != nil {
		return nil, err
	}
	return &pb.NodeGroupDeleteNodesResponse{}, s.provider.Delete(ctx, r.GetId(), each(r.GetNodes(), nodeRef))
}

func (s *service) NodeGroupTemplateNodeInfo(_ context.Context, r *pb.NodeGroupTemplateNodeInfoRequest) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	node, err := s.provider.TemplateNode(r.GetId())
	if err != nil {
		return nil, err
	}
	// A reply without a node crashes the autoscaler.
	if node == nil {
		return nil, fmt.Errorf("%w: group %s has no template", nodegroups.ErrUnsupported, r.GetId())
	}
	encoded, err := node.Marshal()
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeInfo: encoded, NodeBytes: encoded}, err
}

func (s *service) GPULabel(context.Context, *pb.GPULabelRequest) (*pb.GPULabelResponse, error) {
	return &pb.GPULabelResponse{Label: s.provider.GPULabel()}, nil
}

func (s *service) GetAvailableGPUTypes(context.Context, *pb.GetAvailableGPUTypesRequest) (*pb.GetAvailableGPUTypesResponse, error) {
	types := map[string]*anypb.Any{}
	for _, name := range s.provider.GPUTypes() {
		types[name] = &anypb.Any{}
	}
	return &pb.GetAvailableGPUTypesResponse{GpuTypes: types}, nil
}
