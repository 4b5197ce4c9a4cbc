package kube

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/tidyscale/tidyscale/internal/event"
)

// Events returns a sink that writes Kubernetes Events in the background until
// ctx ends. It drops what the API server can't take; the log has everything.
func (c *Client) Events(ctx context.Context) event.Sink {
	// Most Events share one object, the Lease, and the default allowance for an
	// object is one Event in five minutes.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: 1, BurstSize: 100}))
	broadcaster.StartRecordingToSink(eventWriter{ctx, c.api})
	recorder := broadcaster.NewRecorder(c.scheme, corev1.EventSource{Component: c.instance})
	return func(e event.Event) {
		if ctx.Err() != nil {
			return
		}
		kind := corev1.EventTypeNormal
		if e.Warning {
			kind = corev1.EventTypeWarning
		}
		recorder.Event(c.reference(e.Object), kind, string(e.Reason), text(e))
	}
}

// eventWriter is a [record.EventSink].
type eventWriter struct {
	ctx context.Context
	api api
}

func (w eventWriter) Create(e *corev1.Event) (*corev1.Event, error) {
	return w.api.events(e.Namespace).Create(w.ctx, e, metav1.CreateOptions{})
}

func (w eventWriter) Update(e *corev1.Event) (*corev1.Event, error) {
	return w.api.events(e.Namespace).Update(w.ctx, e, metav1.UpdateOptions{})
}

func (w eventWriter) Patch(e *corev1.Event, patch []byte) (*corev1.Event, error) {
	return w.api.events(e.Namespace).Patch(w.ctx, e.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
}

// text adds what the log has as attributes, since an Event has only its message.
func text(e event.Event) string {
	switch {
	case e.Group != "":
		return "Group " + e.Group + ": " + e.Message
	case e.Cloud != "":
		return e.Cloud + ": " + e.Message
	}
	return e.Message
}

func (c *Client) reference(o event.Object) *corev1.ObjectReference {
	if o.Name == "" {
		return &corev1.ObjectReference{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease", Namespace: c.namespace, Name: c.instance}
	}
	return &corev1.ObjectReference{APIVersion: "v1", Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: types.UID(o.UID)}
}
