package server

import (
	"cmp"
	"math"
	"strings"

	"github.com/tidyscale/tidyscale/nodegroups"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

// The autoscaler's classes of instance error.
const (
	classOutOfResources = 1
	classOther          = 99
)

func nodeRef(n *pb.ExternalGrpcNode) nodegroups.NodeRef {
	return nodegroups.NodeRef{ProviderID: n.GetProviderID(), Name: n.GetName(), Labels: n.GetLabels(), Annotations: n.GetAnnotations()}
}

// wireGroup always gives the limits. The autoscaler reads them from whichever
// reply it has at hand, and would scale below a minimum that is left out.
func wireGroup(g nodegroups.Group) *pb.NodeGroup {
	return &pb.NodeGroup{Id: g.ID, MinSize: wireSize(g.Min), MaxSize: wireSize(g.Max), Debug: g.Cloud + " group " + g.ID}
}

func wireSize(n int) int32 {
	return int32(min(n, math.MaxInt32)) //nolint:gosec // Sizes are never negative.
}

func wireInstance(i nodegroups.Instance) *pb.Instance {
	status := &pb.InstanceStatus{InstanceState: pb.InstanceStatus_instanceRunning}
	switch i.State {
	case nodegroups.Creating:
		status.InstanceState, status.ErrorInfo = pb.InstanceStatus_instanceCreating, wireFailure(i.Failure)
	case nodegroups.Deleting:
		status.InstanceState = pb.InstanceStatus_instanceDeleting
	}
	return &pb.Instance{Id: i.ID, Status: status}
}

func wireFailure(f *nodegroups.Failure) *pb.InstanceErrorInfo {
	if f == nil {
		return nil
	}
	// The autoscaler ignores an error with no code. The text is a cloud's, and
	// one stray byte in it would make the whole reply fail to encode.
	info := &pb.InstanceErrorInfo{
		ErrorCode:          cmp.Or(strings.ToValidUTF8(f.Code, "?"), "failed"),
		ErrorMessage:       strings.ToValidUTF8(f.Message, "?"),
		InstanceErrorClass: classOther,
	}
	if f.OutOfResources {
		info.InstanceErrorClass = classOutOfResources
	}
	return info
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
