package server_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/tidyscale/tidyscale/nodegroups"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/server"
)

func TestErrorsKeepTheirTextAndGetAFittingCode(t *testing.T) {
	for cause, code := range map[error]codes.Code{
		nodegroups.ErrUnknownGroup: codes.NotFound,
		nodegroups.ErrInvalid:      codes.InvalidArgument,
		nodegroups.ErrRefused:      codes.FailedPrecondition,
		nodegroups.ErrUnavailable:  codes.Unavailable,
		nodegroups.ErrUnsupported:  codes.Unimplemented,
		context.DeadlineExceeded:   codes.DeadlineExceeded,
		context.Canceled:           codes.Canceled,
		errors.New("unforeseen"):   codes.Internal,
	} {
		r := start(t, canned{change: func() error { return fmt.Errorf("workers: %w", cause) }}, server.Config{})
		_, err := r.NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{})
		wantCode(t, err, code, "workers: "+cause.Error())
	}
}

func TestAPanicFailsOnlyItsOwnCall(t *testing.T) {
	seen := make(chan codes.Code, 2)
	observe := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		reply, err := handle(ctx, request)
		seen <- status.Code(err)
		return reply, err
	}
	r := start(t, canned{change: func() error { panic("broken") }}, server.Config{Interceptors: []grpc.UnaryServerInterceptor{observe}})
	_, err := r.NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{})
	wantCode(t, err, codes.Internal, "its log")
	must(r.Refresh(t.Context(), &pb.RefreshRequest{}))(t)
	if got := []codes.Code{<-seen, <-seen}; !slices.Equal(got, []codes.Code{codes.Internal, codes.OK}) {
		t.Errorf("the interceptor saw %v", got)
	}
	if !strings.Contains(r.log.String(), "panic=broken") {
		t.Errorf("the log lacks the panic:\n%s", r.log)
	}
}

func TestRequestsPastTheLimitsNeverReachTheProvider(t *testing.T) {
	const maxNodes, maxBytes = 5000, 8 << 20
	var reached atomic.Int32
	r := start(t, canned{change: func() error { reached.Add(1); return nil }}, server.Config{})
	remove := func(nodes ...*pb.ExternalGrpcNode) error {
		_, err := r.NodeGroupDeleteNodes(t.Context(), &pb.NodeGroupDeleteNodesRequest{Nodes: nodes})
		return err
	}
	node := []*pb.ExternalGrpcNode{{Name: "n"}}
	wantCode(t, remove(slices.Repeat(node, maxNodes+1)...), codes.InvalidArgument, "the limit is 5000")
	wantCode(t, remove(&pb.ExternalGrpcNode{Name: strings.Repeat("n", maxBytes)}), codes.ResourceExhausted, "larger than max")
	wantCode(t, remove(slices.Repeat(node, maxNodes)...), codes.OK, "")
	if reached.Load() != 1 {
		t.Errorf("%d calls reached the provider, want only the last", reached.Load())
	}
}

func TestProbesReflectionAndGoodbyesAreNotAnAutoscalerAtWork(t *testing.T) {
	var calls atomic.Int32
	r := start(t, canned{}, server.Config{Called: func() { calls.Add(1) }})
	name := pb.CloudProvider_ServiceDesc.ServiceName
	for _, service := range []string{"", name} {
		reply := must(health.NewHealthClient(r.conn).Check(t.Context(), &health.HealthCheckRequest{Service: service}))(t)
		if reply.GetStatus() != health.HealthCheckResponse_SERVING {
			t.Errorf("health of %q is %v", service, reply.GetStatus())
		}
	}
	stream := must(reflection.NewServerReflectionClient(r.conn).ServerReflectionInfo(t.Context()))(t)
	if err := stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: name}}); err != nil {
		t.Fatal(err)
	}
	if files := must(stream.Recv())(t).GetFileDescriptorResponse().GetFileDescriptorProto(); len(files) != 4 {
		t.Errorf("reflection gave %d files, want ours and its three imports", len(files))
	}
	must(r.Cleanup(t.Context(), &pb.CleanupRequest{}))(t)
	if calls.Load() != 0 {
		t.Errorf("%d of them counted as calls", calls.Load())
	}
	must(r.Refresh(t.Context(), &pb.RefreshRequest{}))(t)
	if calls.Load() != 1 {
		t.Errorf("Refresh counted as %d calls", calls.Load())
	}
}

func TestTheFirstCallWaitsForTheTermThatItStarts(t *testing.T) {
	var asked atomic.Int32
	refresh := func() error {
		if asked.Add(1) < 3 {
			return nodegroups.ErrUnavailable
		}
		return nil
	}
	r := start(t, canned{refresh: refresh, change: refresh}, server.Config{})
	must(r.NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{}))(t)
}

func TestAStandbyRefusesRefreshAndChanges(t *testing.T) {
	t.Parallel()
	r := start(t, canned{refresh: func() error { return fmt.Errorf("%w: not leading", nodegroups.ErrUnavailable) }}, server.Config{})
	errs := make(chan error)
	go func() {
		_, err := r.NodeGroupDeleteNodes(t.Context(), &pb.NodeGroupDeleteNodesRequest{})
		errs <- err
	}()
	_, err := r.Refresh(t.Context(), &pb.RefreshRequest{})
	wantCode(t, err, codes.Unavailable, "not leading")
	wantCode(t, <-errs, codes.Unavailable, "not leading")
}

func TestStoppingFinishesCallsInFlight(t *testing.T) {
	entered, proceed := make(chan struct{}), make(chan struct{})
	r := start(t, canned{change: func() error { close(entered); <-proceed; return nil }}, server.Config{})
	ctx, hangUp := context.WithCancel(t.Context())
	watch := must(health.NewHealthClient(r.conn).Watch(ctx, &health.HealthCheckRequest{}))(t)
	must(watch.Recv())(t)
	go func() {
		<-entered
		go r.stop()
		if reply, _ := watch.Recv(); reply.GetStatus() != health.HealthCheckResponse_NOT_SERVING {
			t.Errorf("health while stopping is %v", reply.GetStatus())
		}
		hangUp()
		close(proceed)
	}()
	must(r.NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{}))(t)
	r.stop()
	_, err := r.Refresh(t.Context(), &pb.RefreshRequest{})
	wantCode(t, err, codes.Unavailable, "")
}

func TestAnAddressInUseOrMalformedIsAnError(t *testing.T) {
	for _, address := range []string{start(t, canned{}, server.Config{}).address, "8086"} {
		if _, err := server.Listen(canned{}, server.Config{Address: address}); err == nil || !strings.Contains(err.Error(), address) {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestGPUTypesAreTheKeysOfAMap(t *testing.T) {
	r := start(t, canned{}, server.Config{})
	label := must(r.GPULabel(t.Context(), &pb.GPULabelRequest{}))(t).GetLabel()
	types := must(r.GetAvailableGPUTypes(t.Context(), &pb.GetAvailableGPUTypesRequest{}))(t).GetGpuTypes()
	if _, ok := types["a100"]; !ok || len(types) != 1 || label != "example.com/gpu" {
		t.Errorf("label %q, types %v", label, types)
	}
}
