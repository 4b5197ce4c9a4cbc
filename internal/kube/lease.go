package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// leaseTimeout leaves room for a second try within one term.
const leaseTimeout = 4 * time.Second

var errHeld = errors.New("the Lease is not ours")

// lease reads and writes the Lease object, always by resourceVersion.
type lease struct {
	client   *Client
	identity string

	// A holder has gone silent when its version has stood for a whole duration
	// by our own clock. The times in the object are by another's.
	seenVersion string
	seenAt      time.Time
}

func (l *lease) String() string { return l.client.namespace + "/" + l.client.instance }

func (l *lease) acquire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	object, err := l.client.leases.Get(ctx, l.client.instance, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return l.create(ctx)
	case err != nil:
		return err
	}
	if holder := holderOf(object); holder != "" && holder != l.identity && !l.silent(object.ResourceVersion) {
		return fmt.Errorf("%w: %s holds it", errHeld, holder)
	}
	object.Spec = l.claim(object.Spec.LeaseTransitions)
	_, err = l.client.leases.Update(ctx, object, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return fmt.Errorf("%w: another replica was quicker", errHeld)
	}
	return err
}

func (l *lease) create(ctx context.Context) error {
	// If a held Lease was deleted, its holder may not have noticed yet.
	if l.seenVersion != "" && !l.silent("deleted") {
		return fmt.Errorf("%w: it was deleted while held", errHeld)
	}
	object := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.client.instance, Labels: l.client.labels()}, Spec: l.claim(nil)}
	_, err := l.client.leases.Create(ctx, object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%w: another replica was quicker", errHeld)
	}
	return err
}

func (l *lease) silent(version string) bool {
	if version != l.seenVersion {
		l.seenVersion, l.seenAt = version, time.Now()
	}
	return time.Since(l.seenAt) >= leaseDuration
}

func (l *lease) claim(transitions *int32) coordinationv1.LeaseSpec {
	var count int32
	if transitions != nil {
		count = *transitions + 1
	}
	now := metav1.NowMicro()
	return coordinationv1.LeaseSpec{
		HolderIdentity: &l.identity, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)),
		AcquireTime: &now, RenewTime: &now, LeaseTransitions: &count,
	}
}

func (l *lease) renew(ctx context.Context) error {
	return l.amend(ctx, func(spec *coordinationv1.LeaseSpec) { spec.RenewTime = new(metav1.NowMicro()) })
}

// release spares the next holder its wait. If it fails, the Lease runs out.
func (l *lease) release(ctx context.Context) {
	err := l.amend(ctx, func(spec *coordinationv1.LeaseSpec) { spec.HolderIdentity = nil })
	if err != nil && !errors.Is(err, errHeld) {
		l.client.log.Warn("Can't release the Lease", "lease", l.String(), "error", err)
	}
}

// amend changes the Lease if it is still ours.
func (l *lease) amend(ctx context.Context, change func(*coordinationv1.LeaseSpec)) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	object, err := l.client.leases.Get(ctx, l.client.instance, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: it was deleted", errHeld)
	case err != nil:
		return err
	case holderOf(object) != l.identity:
		return fmt.Errorf("%w: its holder is now %q", errHeld, holderOf(object))
	}
	change(&object.Spec)
	_, err = l.client.leases.Update(ctx, object, metav1.UpdateOptions{})
	return err
}

func holderOf(object *coordinationv1.Lease) string {
	if object.Spec.HolderIdentity == nil {
		return ""
	}
	return *object.Spec.HolderIdentity
}
