package server

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidyscale/tidyscale/nodegroups"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

// intercept does what all of the autoscaler's calls have in common, so that
// the handlers return plain errors.
func intercept(called func(), log *slog.Logger) grpc.UnaryServerInterceptor {
	prefix := "/" + pb.CloudProvider_ServiceDesc.ServiceName + "/"
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
		if !strings.HasPrefix(info.FullMethod, prefix) {
			return handle(ctx, request)
		}
		call := path.Base(info.FullMethod)
		defer func() {
			if cause := recover(); cause != nil {
				log.Error("A call panicked", "call", call, "panic", cause, "stack", string(debug.Stack()))
				reply, err = nil, status.Error(codes.Internal, "tidyscale has a bug; its log has the details")
			}
		}()
		if called != nil && info.FullMethod != pb.CloudProvider_Cleanup_FullMethodName {
			called()
		}
		reply, err = handle(ctx, request)
		if err == nil {
			return reply, nil
		}
		code := codeOf(err)
		// Unimplemented is the ordinary way to decline, thousands of times a loop.
		if code != codes.Unimplemented {
			log.Warn("Refused a call", "call", call, "code", code.String(), "error", err)
		}
		return nil, status.Error(code, err.Error())
	}
}

func codeOf(err error) codes.Code {
	switch {
	case errors.Is(err, nodegroups.ErrUnknownGroup):
		return codes.NotFound
	case errors.Is(err, nodegroups.ErrInvalid):
		return codes.InvalidArgument
	case errors.Is(err, nodegroups.ErrRefused):
		return codes.FailedPrecondition
	case errors.Is(err, nodegroups.ErrUnavailable):
		return codes.Unavailable
	case errors.Is(err, nodegroups.ErrUnsupported):
		return codes.Unimplemented
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded
	case errors.Is(err, context.Canceled):
		return codes.Canceled
	}
	return codes.Internal
}
