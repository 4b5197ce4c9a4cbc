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
	for _, caller := range []struct {
		credentials []string
		// refusal is the server's own reason, so a time-out can't pass for one.
		refusal string
	}{
		{[]string{"-cacert", client.CA, "-cert", client.Cert, "-key", client.Key}, ""},
		// grpcurl keeps back a certificate of a CA that the server didn't ask for.
		{[]string{"-cacert", client.CA, "-cert", stranger.Cert, "-key", stranger.Key, "-connect-timeout", "4"}, "didn't provide a certificate"},
		{[]string{"-cacert", client.CA, "-connect-timeout", "4"}, "didn't provide a certificate"},
		{[]string{"-plaintext", "-connect-timeout", "4"}, "does not look like a TLS handshake"},
	} {
		server := stage.Serve(t, env, append(flags, "--config="+config, "--state-dir="+t.TempDir())...)
		grpcurl := stage.Run(t, nil, stage.Tool(t, "grpcurl"), append(caller.credentials, server.GRPC, "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/NodeGroups")...)
		if served := grpcurl.Wait() == 0; served != (caller.refusal == "") || strings.Contains(grpcurl.Output(), workers) != served {
			t.Errorf("grpcurl %q got: %s", caller.credentials, grpcurl.Output())
		}
		server.AwaitLine(caller.refusal)
	}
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
