//go:build e2e

package bench

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

// baselineVariable turns the test binary into the server that reads are
// compared with, so that it too is a process of its own.
const baselineVariable = "TIDYSCALE_BENCH_BASELINE"

func TestMain(m *testing.M) {
	if os.Getenv(baselineVariable) == "" {
		os.Exit(stage.Main(m))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	server := grpc.NewServer()
	pb.RegisterCloudProviderServer(server, emptyHandler{})
	log.Fatal(server.Serve(listener))
}

type emptyHandler struct {
	pb.UnimplementedCloudProviderServer
}

func (emptyHandler) NodeGroupForNode(context.Context, *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	return &pb.NodeGroupForNodeResponse{}, nil
}

// startBaseline returns a client of a gRPC server that does nothing.
func startBaseline(b *testing.B) pb.CloudProviderClient {
	self, err := os.Executable()
	check(b, err)
	line := stage.Run(b, map[string]string{baselineVariable: "1"}, self).AwaitLine("listening on")
	conn, err := grpc.NewClient("passthrough:///"+strings.Fields(line)[2], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return pb.NewCloudProviderClient(conn)
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
