package stage

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// spares are control planes between two tests.
var spares = make(chan *envtest.Environment, 64)

// BorrowCluster is [NewCluster] without the seconds of CPU that a start takes:
// it takes over the cluster of a test that has ended. That test's Nodes, pods,
// Services, Events, ConfigMaps and Leases are gone. It needs [Main].
func BorrowCluster(t testing.TB) *Cluster {
	t.Helper()
	var env *envtest.Environment
	select {
	case env = <-spares:
	default:
		env = startControlPlane(t)
	}
	t.Cleanup(func() { spares <- env })
	c := connect(t, env)
	must(t, c.wipe(t.Context()))
	return c
}

func (c *Cluster) wipe(ctx context.Context) error {
	now, all := *metav1.NewDeleteOptions(0), metav1.ListOptions{}
	errs := []error{
		c.Pods().DeleteCollection(ctx, now, all),
		c.CoreV1().Nodes().DeleteCollection(ctx, now, all),
		c.CoreV1().Events(metav1.NamespaceDefault).DeleteCollection(ctx, now, all),
		c.CoreV1().Events(Namespace).DeleteCollection(ctx, now, all),
		c.CoreV1().ConfigMaps(Namespace).DeleteCollection(ctx, now, all),
		c.CoordinationV1().Leases(Namespace).DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: "!apiserver.kubernetes.io/identity"}),
		c.CoreV1().RESTClient().Delete().Namespace(metav1.NamespaceDefault).Resource("services").Param("fieldSelector", "metadata.name!=kubernetes").Do(ctx).Error(),
	}
	return errors.Join(errs...)
}

func stopSpares() {
	for len(spares) > 0 {
		_ = (<-spares).Stop()
	}
}
