package server

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

// The autoscaler's own defaults, for a caller that sends none. Answering zero
// instead would have a booting machine deleted within seconds.
const (
	usualThreshold     = 0.5
	usualUnneededTime  = 10 * time.Minute
	usualUnreadyTime   = 20 * time.Minute
	usualProvisionTime = 15 * time.Minute
)

func (s *service) NodeGroupGetOptions(_ context.Context, r *pb.NodeGroupAutoscalingOptionsRequest) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	own, err := s.provider.Options(r.GetId())
	if err != nil {
		return nil, err
	}
	sent := cmp.Or(r.GetDefaults(), &pb.NodeGroupAutoscalingOptions{ScaleDownUtilizationThreshold: usualThreshold, ScaleDownGpuUtilizationThreshold: usualThreshold})
	s.warnOfOverrides(r.GetId(), sent)
	options := &pb.NodeGroupAutoscalingOptions{
		ScaleDownUtilizationThreshold:    *cmp.Or(own.ScaleDownUtilizationThreshold, &sent.ScaleDownUtilizationThreshold),
		ScaleDownGpuUtilizationThreshold: *cmp.Or(own.ScaleDownGPUUtilizationThreshold, &sent.ScaleDownGpuUtilizationThreshold),
		ZeroOrMaxNodeScaling:             *cmp.Or(own.ZeroOrMaxNodeScaling, &sent.ZeroOrMaxNodeScaling),
		IgnoreDaemonSetsUtilization:      *cmp.Or(own.IgnoreDaemonSetsUtilization, &sent.IgnoreDaemonSetsUtilization),
	}
	options.ScaleDownUnneededDuration, options.ScaleDownUnneededTime = duration(own.ScaleDownUnneededTime, sent.ScaleDownUnneededDuration, sent.ScaleDownUnneededTime, usualUnneededTime)
	options.ScaleDownUnreadyDuration, options.ScaleDownUnreadyTime = duration(own.ScaleDownUnreadyTime, sent.ScaleDownUnreadyDuration, sent.ScaleDownUnreadyTime, usualUnreadyTime)
	options.MaxNodeProvisionDuration, options.MaxNodeProvisionTime = duration(own.MaxNodeProvisionTime, sent.MaxNodeProvisionDuration, sent.MaxNodeProvisionTime, usualProvisionTime)
	return &pb.NodeGroupAutoscalingOptionsResponse{NodeGroupAutoscalingOptions: options}, nil
}

// duration picks the first value that is set, and encodes it for both eras.
func duration(own *time.Duration, sent *durationpb.Duration, sentOld *pb.KubernetesDuration, usual time.Duration) (*durationpb.Duration, *pb.KubernetesDuration) {
	d := usual
	switch {
	case own != nil:
		d = *own
	case sent != nil:
		d = sent.AsDuration()
	case sentOld != nil:
		d = time.Duration(sentOld.GetDuration())
	}
	return durationpb.New(d), &pb.KubernetesDuration{Duration: int64(d)}
}

// warnOfOverrides recognises autoscaler 1.35 and later by the absence of the
// old fields. See https://github.com/kubernetes/autoscaler/issues/10245.
func (s *service) warnOfOverrides(group string, sent *pb.NodeGroupAutoscalingOptions) {
	if sent.MaxNodeProvisionDuration == nil || sent.MaxNodeProvisionTime != nil {
		return
	}
	if _, warned := s.warned.LoadOrStore(group, true); !warned {
		s.log.Warn("This autoscaler allows no start-up time to the nodes of a group with overrides, and may buy several for one pod; remove the group's autoscaler settings", "group", group)
	}
}
