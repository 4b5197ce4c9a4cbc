//go:build e2e

package ccm

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/test/stage"
)

func TestNoRequestFailsWithEarlyDetachAndTheClusterPolicy(t *testing.T) {
	twentyScaleDowns(t, cleanup.Enforce, corev1.ServiceExternalTrafficPolicyCluster)
}

func TestNoRequestFailsWithEarlyDetachAndTheLocalPolicy(t *testing.T) {
	twentyScaleDowns(t, cleanup.Enforce, corev1.ServiceExternalTrafficPolicyLocal)
}

func TestRequestsFailWithoutEarlyDetachAndWithTheClusterPolicy(t *testing.T) {
	twentyScaleDowns(t, cleanup.Off, corev1.ServiceExternalTrafficPolicyCluster)
}

func TestRequestsFailWithoutEarlyDetachAndWithTheLocalPolicy(t *testing.T) {
	twentyScaleDowns(t, cleanup.Off, corev1.ServiceExternalTrafficPolicyLocal)
}

func twentyScaleDowns(t *testing.T, mode cleanup.Mode, policy corev1.ServiceExternalTrafficPolicy) {
	const scaleDowns = 20
	stage.NeedHAProxy(t)
	from := setup{backEnd: "real", size: scaleDowns + 2, service: func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = policy }}
	scenario(t, from, func(t *testing.T, s *scene) {
		p := s.backEnd.(*programs)
		site := p.cluster.RunWebsite(t, s.World, policy)
		s.startQuietly(config.Shared{Cleanup: config.Cleanup{Modes: map[string]cleanup.Mode{cleanup.EarlyDetach: mode}}})
		p.needAutoscaler("--node-delete-delay-after-taint=6s")
		sent, failed := site.Visit(func() {
			for _, server := range s.Servers()[:scaleDowns] {
				p.allowScaleDown(server)
				s.awaitGone(server)
			}
		})
		t.Logf("%s, %s, early detach %s: %d of %d requests failed", s.cloud, policy, mode, failed, sent)
		if (failed == 0) != (mode == cleanup.Enforce) {
			t.Error("none should fail with early detach, and some without")
		}
	})
}
