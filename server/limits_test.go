package server_test

import (
	"bytes"
	"runtime"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/server"
)

func field(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

// emptyFields fills size bytes with fields of two bytes each.
func emptyFields(number protowire.Number, size int) []byte {
	return bytes.Repeat(field(number, nil), size/2)
}

func TestARequestOfManyEmptyPartsIsNotUnpacked(t *testing.T) {
	const nodes, labels, spec, containers, volumes = 1, 3, 2, 2, 1
	r := start(t, canned{}, server.Config{})
	remove := func(encoded []byte) error {
		request := &pb.NodeGroupDeleteNodesRequest{}
		request.ProtoReflect().SetUnknown(encoded)
		_, err := r.NodeGroupDeleteNodes(t.Context(), request)
		return err
	}
	price := func(pod []byte) error {
		_, err := r.PricingPodPrice(t.Context(), &pb.PricingPodPriceRequest{PodBytes: pod, StartTimestamp: timestamppb.Now(), EndTimestamp: timestamppb.Now()})
		return err
	}
	for name, tt := range map[string]struct {
		call    func([]byte) error
		request []byte
		code    codes.Code
		says    string
	}{
		"nodes":            {remove, emptyFields(nodes, 8e6), codes.InvalidArgument, "the limit is 5000"},
		"labels":           {remove, field(nodes, emptyFields(labels, 8e6)), codes.InvalidArgument, "the limit is 250000"},
		"a Pod of 2 MB":    {price, field(spec, emptyFields(containers, 2e6)), codes.InvalidArgument, "the limit is 1572864"},
		"containers":       {price, field(spec, emptyFields(containers, 1e6)), codes.InvalidArgument, "more than 1000 containers"},
		"what is not read": {price, field(spec, emptyFields(volumes, 1e6)), codes.OK, ""},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		wantCode(t, tt.call(tt.request), tt.code, tt.says)
		runtime.ReadMemStats(&after)
		// The client and the server each copy the bytes a few times.
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(12*len(tt.request)) {
			t.Errorf("%s: %d bytes made it allocate %d", name, len(tt.request), allocated)
		}
	}
}
