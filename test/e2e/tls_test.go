//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/pki"
	"github.com/tidyscale/tidyscale/test/stage"
)

// mutualTLS returns the server's flags, a client of its CA, and a client that
// trusts the server but has another CA's certificate.
func mutualTLS(t *testing.T) (flags []string, client, stranger pki.Identity) {
	ca := pki.NewAuthority(t)
	own := ca.Issue(t)
	stranger = pki.NewAuthority(t).Issue(t)
	stranger.CA = ca.File
	return []string{"--tls-cert=" + own.Cert, "--tls-key=" + own.Key, "--tls-client-ca=" + ca.File}, ca.Issue(t), stranger
}

func TestGrpcurlNeedsACertificateOfTheCA(t *testing.T) {
	t.Parallel()
	flags, client, stranger := mutualTLS(t)
	config, env := stage.Configure(t, nil, stage.NewCloud(t, worlds["hetzner"](layout(oneWorker))))
	server := stage.Serve(t, env, append(flags, "--config="+config, "--state-dir="+t.TempDir())...)
	for who, credentials := range map[string][]string{
		"client":         {"-cacert", client.CA, "-cert", client.Cert, "-key", client.Key},
		"stranger":       {"-cacert", client.CA, "-cert", stranger.Cert, "-key", stranger.Key, "-connect-timeout", "2"},
		"no certificate": {"-cacert", client.CA, "-connect-timeout", "2"},
		"plain text":     {"-plaintext", "-connect-timeout", "2"},
	} {
		grpcurl := stage.Run(t, nil, stage.Tool(t, "grpcurl"), append(credentials, server.GRPC, "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/NodeGroups")...)
		if served := grpcurl.Wait() == 0; served != (who == "client") || strings.Contains(grpcurl.Output(), workers) != served {
			t.Errorf("%s got: %s", who, grpcurl.Output())
		}
	}
	server.AwaitLine("Refused a connection")
}

func TestAutoscalerNeedsACertificateOfTheCA(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	flags, client, stranger := mutualTLS(t)
	s := newScene(t, worlds["hetzner"](layout(base, sim.Group{Name: workers, Max: 3})))
	server := s.serve(flags...)
	s.addPods(2)
	for _, identity := range []pki.Identity{stranger, {}} {
		refused := s.cluster.RunAutoscaler(t, server.GRPC, identity)
		refused.AwaitLine("Error on gRPC call Refresh")
		refused.Kill()
	}
	s.wantHistory(1)
	if holder := s.leaseHolder(); holder != "" {
		t.Errorf("a refused autoscaler made %s take the Lease", holder)
	}
	autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, client)
	s.awaitPods()
	s.wantHistory(2)
	wantSmoothRun(t, autoscaler, server)
}
