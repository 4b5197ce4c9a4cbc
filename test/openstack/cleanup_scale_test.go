//go:build !openstack

package openstack_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
)

func TestCleanupGuardRestoresARuleSoonAmongManyServices(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		node, shared := s.boot("node", "192.0.2.11"), s.newBalancer("web", "ovn")
		tidyscale := s.cleaner(node.node("10.100.1.0/24"))
		var last *exposure
		var wipe func()
		for i := range 60 {
			last = shared.expose(fmt.Sprint("web-", i), int32(80+i)).addMembers(node)
			wipe = last.admit(30080+i, "0.0.0.0/0")
			last.attachGroup(node)
			tidyscale.Cluster.SetService(last.service)
		}
		tidyscale.Guard = guard.Settings{Mode: cleanup.Enforce}
		tidyscale.Start()
		time.Sleep(2 * time.Minute)

		wipe()
		wiped := time.Now()
		tidyscale.Until("the rule", func() bool { return len(last.rules()) > 0 })
		if took := time.Since(wiped); took > ruleRepairTime {
			t.Errorf("the rule was out for %v", took)
		}
	})
}
