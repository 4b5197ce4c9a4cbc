package linode

import (
	"testing"

	"github.com/linode/linodego"
)

func TestARegionsOwnPriceReplacesTheUsualOne(t *testing.T) {
	plan := &linodego.LinodeType{Price: &linodego.LinodePrice{Hourly: 0.036}, RegionPrices: []linodego.LinodeRegionPrice{{ID: "br-gru", Hourly: 0.05}}}
	for region, want := range map[string]float64{"us-east": 0.036, "br-gru": 0.05} {
		if got := hourlyPrice(plan, region); got != want {
			t.Errorf("%s: got %v, want %v", region, got, want)
		}
	}
}
