package conformance

import (
	"context"
	"os"
	"strconv"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
	"github.com/tidyscale/tidyscale/nodegroups/heat"
)

// heatWorld has no Magnum cluster. Each group is a stack of the example template.
type heatWorld struct {
	*openstacksim.World
	layout sim.Layout
}

func newHeatWorld(layout sim.Layout) sim.World {
	template, err := os.ReadFile("../../deploy/examples/heat/workers.yaml")
	if err != nil {
		panic(err)
	}
	w := heatWorld{openstacksim.NewWorld(sim.Layout{Step: layout.Step}), layout}
	for _, group := range layout.Groups {
		w.AddStack(openstacksim.Stack{
			Name: group.Name, Template: string(template), Resource: "workers",
			Parameters: map[string]string{"size": strconv.Itoa(group.Size), "flavor": openstacksim.FlavorName},
		})
	}
	return w
}

func (w heatWorld) Settings(baseURL string) (cloudprovider.Settings, map[string]string) {
	section, env := w.World.Settings(baseURL)
	settings := section.(*openstack.Settings)
	for _, group := range w.layout.Groups {
		settings.Heat = append(settings.Heat, openstack.HeatGroup{Name: group.Name, Stack: group.Name, Group: cloudprovider.Group{Min: group.Min, Max: group.Max}})
	}
	return settings, env
}

func (w heatWorld) GroupID(name string) string { return name }

// Grow updates the stack through a client of its own.
func (w heatWorld) Grow(group string) {
	client, _ := w.Connect(nil)
	other := heat.New(client, heat.Config{Stack: group, Patience: time.Minute})
	observation, err := other.Observe(context.Background())
	if size := len(live(observation)); err == nil {
		err = other.Apply(context.Background(), nodegroups.Change{From: size, Size: size + 1, Create: []string{"unread"}})
	}
	if err != nil {
		panic(err)
	}
}
