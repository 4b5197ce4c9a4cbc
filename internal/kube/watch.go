package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	// pageSize bounds the peak of memory: a whole Node takes some twenty times
	// the room of what is kept of it.
	pageSize = 50
	// watchSpan is how long the API server is asked to keep one watch open.
	watchSpan = 5 * time.Minute

	firstPause   = 250 * time.Millisecond
	longestPause = 15 * time.Second
)

var (
	errCutShort   = errors.New("the API server closed the watch at once")
	errUnanswered = errors.New("the API server did not answer the request for a watch")
)

// Watch keeps the Nodes current until ctx ends. It stands in for an informer,
// which may hold every whole Node at once and doesn't say when it is broken.
func (c *Cluster) Watch(ctx context.Context) {
	defer c.nodes.fail(errors.New("the Node watch has stopped"))
	var lastRelist time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := c.listAndFollow(ctx)
		if ctx.Err() != nil {
			return
		}
		// An expired version only calls for a new list. The Nodes are stale if that
		// fails, or if its own version has expired at once.
		if apierrors.IsResourceExpired(err) && time.Since(lastRelist) > longestPause {
			lastRelist = time.Now()
			continue
		}
		c.nodes.fail(fmt.Errorf("watching Nodes: %w", err))
		c.client.log.Warn("The Node watch is broken; nothing that depends on it is removed meanwhile", "error", err)
		if time.Since(began) > time.Minute {
			pause = firstPause
		}
		if !retry.Wait(ctx, wait.Jitter(pause, 0.2), nil) {
			return
		}
	}
}

// Synced waits for the first outcome of [Cluster.Watch], and returns the
// watch's error, if it has one.
func (c *Cluster) Synced(ctx context.Context) error {
	select {
	case <-c.nodes.tried:
	case <-ctx.Done():
	}
	_, err := c.Nodes()
	return err
}

// listAndFollow returns only with an error. After one it starts from a new
// list, because a resumed watch gives no sign of having caught up.
func (c *Cluster) listAndFollow(ctx context.Context) error {
	var all []*machine.Node
	version, err := eachPage(ctx, c.client.nodes.List, func(page *corev1.NodeList) {
		for i := range page.Items {
			all = append(all, c.nodes.share(slim(&page.Items[i], c.annotations)))
		}
	})
	if err != nil {
		return err
	}
	// The list counts only once the watch is open, or a role that may list and
	// not watch would look healthy between its failures.
	opened := func() { c.nodes.replace(all) }
	nodes := follower[*corev1.Node]{watch: c.client.nodes.Watch, opened: opened, apply: c.applyNode, probe: c.probe}
	return nodes.follow(ctx, version)
}

func (c *Cluster) applyNode(change watch.EventType, node *corev1.Node) {
	if change == watch.Deleted {
		c.nodes.remove(node.Name)
		return
	}
	c.nodes.put(slim(node, c.annotations))
}

// follower passes on the changes to one kind of object.
type follower[T metav1.Object] struct {
	watch         func(context.Context, metav1.ListOptions) (watch.Interface, error)
	fieldSelector string
	// opened is called when the first watch is open. It may be nil.
	opened func()
	apply  func(watch.EventType, T)
	// probe shows that the API server answers, after a watch has ended early. It may be nil.
	probe func(context.Context) error
}

// follow opens one watch after another, and returns only with an error.
func (f *follower[T]) follow(ctx context.Context, version string) (err error) {
	for err == nil {
		version, err = f.followOnce(ctx, version)
	}
	return err
}

// followOnce applies one watch's changes and returns the version that it reached.
func (f *follower[T]) followOnce(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchSpan+requestTimeout)
	defer cancel()
	began := time.Now()
	// A load balancer with no API server behind it may accept, and never answer.
	unanswered := time.AfterFunc(requestTimeout, cancel)
	stream, err := f.watch(ctx, metav1.ListOptions{
		FieldSelector: f.fieldSelector, ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSpan.Seconds())),
	})
	if !unanswered.Stop() {
		return "", errUnanswered
	}
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	if f.opened != nil {
		f.opened()
		f.opened = nil
	}
	for {
		var change watch.Event
		var open bool
		select {
		case change, open = <-stream.ResultChan():
		case <-ctx.Done():
			return "", ctx.Err()
		}
		object, isObject := change.Object.(T)
		switch {
		case !open && time.Since(began) < time.Second:
			return "", errCutShort
		case !open && time.Since(began) < watchSpan && f.probe != nil:
			// client-go turns a connection that is accepted and then closed into an
			// empty watch, with no error.
			return version, f.probe(ctx)
		case !open:
			return version, nil
		case !isObject:
			return "", apierrors.FromObject(change.Object)
		case change.Type != watch.Bookmark:
			f.apply(change.Type, object)
		}
		version = object.GetResourceVersion()
	}
}

// eachPage visits a whole list, a page at a time, and returns its version.
func eachPage[Page metav1.ListInterface](ctx context.Context, list func(context.Context, metav1.ListOptions) (Page, error), visit func(Page)) (string, error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := list(pageCtx, options)
		cancel()
		if err != nil {
			return "", err
		}
		visit(page)
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}
