package server

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

const (
	// maxMessageSize is in bytes. A larger request is refused unread.
	maxMessageSize = 8 << 20
	// maxBatchSize is the most nodes in one deletion: the largest cluster that
	// Kubernetes supports.
	maxBatchSize = 5000
	// maxEntries is the most labels and annotations in one request. Real ones
	// fill maxMessageSize first.
	maxEntries = 250_000
	// maxPodSize is what etcd stores by default.
	maxPodSize    = 3 << 19
	maxContainers = 1000
)

// withLimits counts the parts of each request before it is unpacked. An empty node
// takes two bytes to send and a hundred to hold, so its size in bytes is no limit.
func withLimits(service grpc.ServiceDesc) *grpc.ServiceDesc {
	service.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		service.Methods[i].Handler = func(server any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(server, ctx, func(request any) error { return decodeWithinLimits(decode, request.(proto.Message)) }, interceptor)
		}
	}
	return &service
}

func decodeWithinLimits(decode func(any) error, request proto.Message) error {
	// A message with no fields keeps all of its bytes as they came.
	var opaque emptypb.Empty
	if err := decode(&opaque); err != nil {
		return err
	}
	encoded := opaque.ProtoReflect().GetUnknown()
	var parts partCount
	err := parts.add(encoded, request.ProtoReflect().Descriptor())
	switch {
	case parts.nodes > maxBatchSize:
		return status.Errorf(codes.InvalidArgument, "%d nodes in one call; the limit is %d", parts.nodes, maxBatchSize)
	case parts.entries > maxEntries:
		return status.Errorf(codes.InvalidArgument, "%d labels and annotations in one call; the limit is %d", parts.entries, maxEntries)
	case err == nil:
		err = proto.Unmarshal(encoded, request)
	}
	if err != nil {
		return status.Errorf(codes.Internal, "unpacking the request: %v", err)
	}
	return nil
}

type partCount struct{ nodes, entries int }

var nodeMessage = (*pb.ExternalGrpcNode)(nil).ProtoReflect().Descriptor()

func (c *partCount) add(encoded []byte, message protoreflect.MessageDescriptor) error {
	return eachField(encoded, func(number protowire.Number, content []byte) error {
		switch field := message.Fields().ByNumber(number); {
		case field == nil:
		case field.IsMap():
			c.entries++
		case field.Message() == nodeMessage:
			c.nodes++
			return c.add(content, nodeMessage)
		}
		return nil
	})
}

type fieldVisitor func(number protowire.Number, content []byte) error

// eachField visits the fields of an encoded message that hold a message, a string or bytes.
func eachField(encoded []byte, visit fieldVisitor) error {
	for len(encoded) > 0 {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			content, _ := protowire.ConsumeBytes(encoded[tagSize:])
			if err := visit(number, content); err != nil {
				return err
			}
		}
		encoded = encoded[size:]
	}
	return nil
}

// only visits one field, and passes over the others.
func only(wanted protowire.Number, visit func(content []byte) error) fieldVisitor {
	return func(number protowire.Number, content []byte) error {
		if number != wanted {
			return nil
		}
		return visit(content)
	}
}
