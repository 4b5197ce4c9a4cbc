//go:build e2e

package ccm

import "testing"

func init() {
	realCCMs["openstack"] = realCCM{need: func(t testing.TB) string {
		t.Skip("OpenStack's real CCM runs against real services: see make test-openstack")
		return ""
	}}
}
