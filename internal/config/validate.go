package config

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/config/strictyaml"
)

// Validate reports everything that is wrong, without reading a file or making
// a request.
func (c *Config) Validate() error {
	var errs []error
	add := func(key string, err error) {
		for _, one := range flatten(err) {
			errs = append(errs, fmt.Errorf("%s: %w", key, one))
		}
	}
	if len(c.Clouds) == 0 {
		var sections []string
		for _, cloud := range clouds {
			sections = append(sections, cloud.section)
		}
		errs = append(errs, fmt.Errorf("no cloud is configured; add at least one of the sections %s", strings.Join(sections, ", ")))
	}
	owners := map[string]string{}
	for _, cloud := range c.Clouds {
		add(cloud.Name, cloud.Settings.Validate())
		add(cloud.Name, claimGroupIDs(cloud, owners))
	}
	for i, cidr := range c.PodCIDRs {
		add(fmt.Sprintf("podCIDRs[%d]", i), CheckPodCIDR(cidr))
	}
	for i, key := range c.Cleanup.EarlyDetach.OnTaints {
		add(fmt.Sprintf("cleanup.earlyDetach.onTaints[%d]", i), checkTaintKey(key))
	}
	add("sweep", c.Sweep.Validate())
	add("guard", c.Guard.Validate())
	hooks := []string{cleanup.RoutesHook, cleanup.BackendsHook, cleanup.EarlyDetach, cleanup.VolumesHook, cleanup.NodeHook}
	for _, cloud := range clouds {
		hooks = append(hooks, cloud.hooks...)
	}
	for i, hook := range c.Webhooks {
		key := fmt.Sprintf("webhooks[%d]", i)
		add(key, hook.Validate())
		if slices.Contains(hooks, hook.HookName()) {
			add(key, fmt.Errorf("name: %q is used twice", hook.Name))
		}
		hooks = append(hooks, hook.HookName())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Cleanup.Modes)) {
		add("cleanup.modes."+name, checkHookName(name, hooks))
	}
	return errors.Join(errs...)
}

// groupLister is implemented by settings whose group ids need no request.
type groupLister interface {
	GroupIDs() []string
}

// claimGroupIDs rejects an id that another cloud has. Each cloud checks its
// own ids against one another.
func claimGroupIDs(cloud Cloud, owners map[string]string) error {
	lister, ok := cloud.Settings.(groupLister)
	if !ok {
		return nil
	}
	var errs []error
	for _, id := range lister.GroupIDs() {
		if owner, taken := owners[id]; taken && owner != cloud.Name {
			errs = append(errs, fmt.Errorf("the group id %q is also used in %s; the autoscaler needs ids that differ across clouds", id, owner))
		}
		owners[id] = cloud.Name
	}
	return errors.Join(errs...)
}

// widestPodCIDR is the size of the largest private IPv4 range.
const widestPodCIDR = 8

// CheckPodCIDR rejects a range that is probably not what was meant. It decides
// which routes may be removed, so nothing is rounded.
func CheckPodCIDR(cidr netip.Prefix) error {
	switch {
	case cidr != cidr.Masked():
		return fmt.Errorf("%s is not the start of its range; did you mean %s?", cidr, cidr.Masked())
	case cidr.Bits() < widestPodCIDR:
		return fmt.Errorf("%s is too wide for a pod range, and would let routes that aren't the cluster's be removed", cidr)
	}
	return nil
}

func checkTaintKey(key string) error {
	if end := strings.IndexAny(key, "=:"); end >= 0 {
		return fmt.Errorf("%q has a value or an effect; give only the key, %s", key, key[:end])
	}
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("%q is not the key of a taint: %s", key, problems[0])
	}
	return nil
}

func checkHookName(name string, hooks []string) error {
	if slices.Contains(hooks, name) {
		return nil
	}
	if meant := strictyaml.Closest(name, hooks); meant != "" {
		return fmt.Errorf("no such hook; did you mean %s?", meant)
	}
	return fmt.Errorf("no such hook; the hooks are %s", strings.Join(hooks, ", "))
}

// flatten lists the errors that err joins, however deeply.
func flatten(err error) (errs []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			errs = append(errs, flatten(part)...)
		}
	} else if err != nil {
		errs = append(errs, err)
	}
	return errs
}
