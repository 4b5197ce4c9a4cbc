package kube

import (
	"errors"
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// These tests are about time, and run on client-go's fake. What depends on the
// API server's own rules is tested against a real one in test/e2e.

var errDown = errors.New("connection refused")

// connection is one replica's way to a shared fake API server.
type connection struct {
	*Client
	fake *fake.Clientset
	down atomic.Bool
}

// newAPI returns a fake that, unlike the plain one, checks resourceVersions.
func newAPI() *fake.Clientset {
	api := fake.NewSimpleClientset()
	var versions int
	api.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		write, ok := action.(interface{ GetObject() runtime.Object })
		if !ok {
			return false, nil, nil
		}
		object := write.GetObject().(metav1.Object)
		held, err := api.Tracker().Get(action.GetResource(), action.GetNamespace(), object.GetName())
		if err == nil && object.GetResourceVersion() != "" && held.(metav1.Object).GetResourceVersion() != object.GetResourceVersion() {
			return true, nil, apierrors.NewConflict(action.GetResource().GroupResource(), object.GetName(), errors.New("modified"))
		}
		versions++
		object.SetResourceVersion(strconv.Itoa(versions))
		return false, nil, nil
	})
	return api
}

func connect(server *fake.Clientset) *connection {
	c := &connection{fake: &fake.Clientset{}}
	c.fake.WatchReactionChain = server.WatchReactionChain
	c.fake.AddReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if c.down.Load() {
			return true, nil, errDown
		}
		object, err := server.Invokes(action, nil)
		return true, object, err
	})
	core := c.fake.CoreV1()
	clients := api{nodes: core.Nodes(), configMaps: core.ConfigMaps(defaultNamespace), leases: c.fake.CoordinationV1().Leases(defaultNamespace)}
	c.Client = &Client{api: clients, namespace: defaultNamespace, instance: DefaultInstance, log: slog.New(slog.DiscardHandler)}
	return c
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
