package kube

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tidyscale/tidyscale/internal/machine"
)

func TestANodeIsCutDownToWhatIsUsed(t *testing.T) {
	created := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	got := slim(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: "n", UID: "u", CreationTimestamp: metav1.NewTime(created), DeletionTimestamp: new(metav1.Now()),
			Labels: map[string]string{"b": "2", "a": "1"}, Annotations: map[string]string{"asked": "x", "other": "y"},
		},
		Spec: corev1.NodeSpec{ProviderID: "hcloud://1", PodCIDRs: []string{"10.42.5.0/24", "fd00:5::/64"}, Taints: []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{SystemUUID: "ABC"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse}, {Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeHostName, Address: "10.9.9.9"}, {Type: corev1.NodeInternalIP, Address: "10.0.0.5"}, {Type: corev1.NodeInternalIP, Address: "junk"},
				{Type: corev1.NodeExternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeInternalIP, Address: "10.0.0.4"},
			},
		},
	}, []string{"asked", "absent"})
	want := &machine.Node{
		Name: "n", UID: "u", ProviderID: "hcloud://1", SystemUUID: "ABC", Created: created, Ready: true, Condemned: true, Taints: []string{"ToBeDeletedByClusterAutoscaler"}, Terminating: true,
		InternalIPs: []netip.Addr{netip.MustParseAddr("10.0.0.5"), netip.MustParseAddr("10.0.0.4")},
		ExternalIPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")},
		PodCIDRs:    []netip.Prefix{netip.MustParsePrefix("10.42.5.0/24"), netip.MustParsePrefix("fd00:5::/64")},
		Labels:      "a=1,b=2", Annotations: map[string]string{"asked": "x"},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		t.Error(diff)
	}
}

// watched is a Cluster whose watches the test feeds by hand.
type watched struct {
	*Cluster
	conn    *connection
	streams chan *watch.FakeWatcher
}

func named(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func watchNodes(t *testing.T, refusal error, names ...string) *watched {
	api := newAPI()
	for _, name := range names {
		must(api.CoreV1().Nodes().Create(t.Context(), named(name), metav1.CreateOptions{}))(t)
	}
	w := &watched{conn: connect(api), streams: make(chan *watch.FakeWatcher, 100)}
	w.conn.fake.PrependWatchReactor("nodes", func(clienttesting.Action) (bool, watch.Interface, error) {
		stream := watch.NewFake()
		w.streams <- stream
		return true, stream, refusal
	})
	w.Cluster = w.conn.Cluster(nil)
	if nodes, err := w.Nodes(); nodes == nil || err == nil {
		t.Errorf("before the watch: %v, %v", nodes, err)
	}
	go w.Watch(t.Context())
	return w
}

func (w *watched) want(t *testing.T, names string) *machine.Nodes {
	t.Helper()
	synctest.Wait()
	nodes := must(w.Nodes())(t)
	var got []string
	for _, n := range nodes.All() {
		got = append(got, n.Name)
	}
	if fmt.Sprint(got) != names {
		t.Errorf("the Nodes are %v, want %s", got, names)
	}
	return nodes
}

func TestOnlyAChangeOfAKeptFieldMakesANewSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watchNodes(t, nil, "c", "a")
		stream := <-w.streams
		first := w.want(t, "[a c]")

		node := named("a")
		node.Status.Images = []corev1.ContainerImage{{SizeBytes: 1}}
		stream.Modify(node)
		stream.Action(watch.Bookmark, named(""))
		if w.want(t, "[a c]") != first {
			t.Error("a heartbeat made a new snapshot")
		}

		node.Spec.ProviderID = "hcloud://1"
		stream.Modify(node)
		stream.Add(named("b"))
		stream.Delete(named("c"))
		if w.want(t, "[a b]").Named("a").ProviderID == "" {
			t.Error("the change was missed")
		}
		if first.Named("a").ProviderID != "" || first.Named("c") == nil {
			t.Error("an old snapshot changed")
		}
	})
}

func TestAWatchThatRanItsSpanResumesWhereItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watchNodes(t, nil, "a")
		stream := <-w.streams
		stream.Action(watch.Bookmark, &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "77"}})
		time.Sleep(watchSpan)
		stream.Stop()
		w.want(t, "[a]")
		actions := w.conn.fake.Actions()
		if len(actions) != 3 || actions[2].(clienttesting.WatchAction).GetWatchRestrictions().ResourceVersion != "77" {
			t.Errorf("want a list, a watch and a watch from 77; got %v", actions)
		}
	})
}

func TestABrokenWatchIsStaleUntilItHasListedAgain(t *testing.T) {
	for name, breakIt := range map[string]func(*watch.FakeWatcher){
		"expired":        func(s *watch.FakeWatcher) { s.Error(&apierrors.NewResourceExpired("too old").ErrStatus) },
		"closed at once": (*watch.FakeWatcher).Stop,
		// As client-go reports a connection that a load balancer accepts and closes.
		"closed early": func(s *watch.FakeWatcher) { time.Sleep(10 * time.Second); s.Stop() },
		"never ends":   func(*watch.FakeWatcher) { time.Sleep(watchSpan + requestTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := watchNodes(t, nil, "a", "b")
				before := w.want(t, "[a b]")
				w.conn.down.Store(true)
				if nodes, err := w.CurrentNodes(t.Context()); nodes != before || !errors.Is(err, errDown) {
					t.Errorf("CurrentNodes during an outage: %v", err)
				}
				breakIt(<-w.streams)
				time.Sleep(time.Minute)
				if nodes, err := w.Nodes(); nodes != before || !errors.Is(err, errDown) {
					t.Errorf("Nodes during an outage: %v", err)
				}
				w.conn.down.Store(false)
				time.Sleep(2 * longestPause)
				if w.want(t, "[a b]") != before {
					t.Error("listing the same Nodes made a new snapshot")
				}
			})
		})
	}
}

func TestNodesThatMayBeListedButNotWatchedAreStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watchNodes(t, apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("no watch")), "a")
		if err := w.Synced(t.Context()); !apierrors.IsForbidden(err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPlainRelistLeavesTheNodesFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watchNodes(t, nil, "a")
		stream := <-w.streams
		w.conn.fake.PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			if _, err := w.Nodes(); err != nil {
				t.Errorf("during the list: %v", err)
			}
			return false, nil, nil
		})
		stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		<-w.streams
		w.want(t, "[a]")
	})
}

func TestACordonThatCameBeforeTheTaintIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watchNodes(t, nil, "a")
		stream := <-w.streams
		for i, step := range []struct{ cordoned, tainted, want bool }{
			{true, false, true}, {true, true, true}, {false, false, false}, {true, true, false},
		} {
			node := named("a")
			node.Spec.Unschedulable = step.cordoned
			if step.tainted {
				node.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}
			}
			stream.Modify(node)
			if got := w.want(t, "[a]").Named("a").CordonedFirst; got != step.want {
				t.Errorf("step %d: %v", i, got)
			}
		}
	})
}
