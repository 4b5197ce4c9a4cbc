package stage

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
		c.dropFinalizers(ctx),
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

// dropFinalizers frees the Services of a cloud controller manager that has ended.
func (c *Cluster) dropFinalizers(ctx context.Context) error {
	services := c.CoreV1().Services(metav1.NamespaceDefault)
	all, err := services.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, service := range all.Items {
		if len(service.Finalizers) == 0 {
			continue
		}
		if _, err := services.Patch(ctx, service.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func stopSpares() {
	for len(spares) > 0 {
		_ = (<-spares).Stop()
	}
}
