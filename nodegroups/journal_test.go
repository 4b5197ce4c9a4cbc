package nodegroups_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/journal/journaltest"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func recordOfA(t *testing.T, r *rig.Rig) (name string, store *journal.Memory) {
	t.Helper()
	store = r.Store.(*journal.Memory)
	for name := range store.Records() {
		if strings.HasPrefix(name, "group-"+r.World.Section()+"-a-") {
			return name, store
		}
	}
	t.Fatal("the group has no record")
	return "", nil
}

func TestAMissingJournalAdoptsWhatExistsAndDeletesNothing(t *testing.T) {
	onBoth(t, rig.Options{Policy: cleanup.Policy{DrainDelay: time.Minute}}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.Delete("a", victim)
		r.Until("it to leave the load balancer", func() bool { return !balanced(r, victim) })
		r.Stop()
		name, store := recordOfA(t, r)
		store.Delete(name)
		r.Cluster.Edit(victim.Name, func(n *machine.Node) { n.Condemned = false })
		r.Start()
		r.Until("its backend to return", func() bool { return balanced(r, victim) })
		expectSize(t, r, "a", 3)
	})
}

func TestAnUnreadableJournalFreezesOnlyItsGroup(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		r.Stop()
		name, store := recordOfA(t, r)
		data, version, _ := store.Read(t.Context(), name)
		newer := bytes.Replace(data, []byte(`"format":1`), []byte(`"format":99`), 1)
		if _, err := store.Write(t.Context(), name, newer, version); err != nil {
			t.Fatal(err)
		}
		r.Start()

		expectError(t, r.Groups.Increase(t.Context(), r.ID("a"), 1), nodegroups.ErrRefused, "format 99")
		if err := r.Groups.Decrease(t.Context(), r.ID("a"), -1); err != nil {
			t.Errorf("this error would stop every group: %v", err)
		}
		r.Increase("b", 1)
		time.Sleep(10 * time.Minute)
		expectSize(t, r, "a", 3)
		expectSize(t, r, "b", 3)
		if !slices.Equal(store.Records()[name], newer) || r.Groups.Status()[0].Frozen == "" {
			t.Errorf("the record is %s, and the status %+v", store.Records()[name], r.Groups.Status()[0])
		}

		store.Delete(name)
		time.Sleep(time.Minute)
		r.Increase("a", 1)
	})
}

func TestTheJournalEmptiesWhenTheWorkIsDone(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		r.Delete("a", r.Servers("a")[0])
		r.Increase("a", 2)
		time.Sleep(time.Hour)
		for name, data := range r.Store.(*journal.Memory).Records() {
			if !bytes.Contains(data, []byte(`"record":{}`)) {
				t.Errorf("%s holds %s", name, data)
			}
		}
	})
}

func TestWhileCleanupsJournalIsBrokenANodeIsUncordonedOnlyOnce(t *testing.T) {
	store := journaltest.Holding(t, journal.Name("cleanup", "hetzner"), []byte("damaged"))
	on(t, named, rig.Options{Store: store}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.World.Protect(victim.ID)
		r.Delete("a", victim)
		r.Until("the Node to be uncordoned", func() bool { return !r.Cluster.Node(victim.Name).Condemned })
		r.Drain(victim)
		time.Sleep(10 * time.Minute)
		if !r.Cluster.Node(victim.Name).Condemned {
			t.Error("the taint of a later drain was lifted")
		}
	})
}
