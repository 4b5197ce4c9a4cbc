//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/test/stage"
)

func onlyNewsOfLoadBalancersIsWatched(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	ctx, events := t.Context(), cluster.CoreV1().Events(metav1.NamespaceDefault)
	addService := func(name string, kind corev1.ServiceType) {
		cluster.AddService(t, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: name},
			Spec:       corev1.ServiceSpec{Type: kind, Ports: []corev1.ServicePort{{Port: 80}}},
		})
	}
	addEvent := func(reason, source string) {
		must(events.Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{GenerateName: "sync"},
			InvolvedObject: corev1.ObjectReference{Kind: "Service", Namespace: metav1.NamespaceDefault, Name: "web"},
			Source:         corev1.EventSource{Component: source}, Reason: reason,
		}, metav1.CreateOptions{}))(t)
	}
	addService("old", corev1.ServiceTypeLoadBalancer)
	addEvent("Old", "service-controller")

	var (
		mu    sync.Mutex
		heard []string
	)
	hear := func(what string) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, what)
	}
	view := client.Cluster(nil)
	go func() { _ = view.WatchServices(ctx, func(s *corev1.Service) { hear(s.GenerateName) }) }()
	go func() { _ = view.WatchSyncs(ctx, func(e *corev1.Event) { hear(e.Reason) }) }()
	// Nothing shows when the watches are open, so the news is repeated.
	stage.Await(t, func() error {
		addService("internal", corev1.ServiceTypeClusterIP)
		addService("new", corev1.ServiceTypeLoadBalancer)
		addEvent("Other", "another-controller")
		addEvent("New", "service-controller")
		mu.Lock()
		defer mu.Unlock()
		if got := slices.Compact(slices.Sorted(slices.Values(heard))); !slices.Equal(got, []string{"New", "new"}) {
			return fmt.Errorf("heard of %q", got)
		}
		return nil
	})
	check(t, cluster.CoreV1().RESTClient().Delete().Namespace(metav1.NamespaceDefault).Resource("services").Param("fieldSelector", "metadata.name!=kubernetes").Do(ctx).Error())
}

func theGuardsWatchesAreOptional(t *testing.T, _ *stage.Cluster, client *kube.Client) {
	view := client.Cluster(nil)
	for _, err := range []error{view.WatchServices(t.Context(), nil), view.WatchSyncs(t.Context(), nil)} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("a watch ended with %v", err)
		}
	}
	var got []string
	for _, right := range must(client.MissingRights(t.Context(), kube.Features{AnnotateServices: true, WatchServices: true}))(t) {
		got = append(got, fmt.Sprint(right, " ", right.Optional))
	}
	if want := []string{"watch services true", "patch services false", "list events true", "watch events true"}; !slices.Equal(got, want) {
		t.Errorf("missing %q, want %q", got, want)
	}
}
