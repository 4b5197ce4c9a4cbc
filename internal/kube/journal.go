package kube

import (
	"context"
	"fmt"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/journal"
)

const (
	recordKey = "journal"
	// maxRecordSize is all that a ConfigMap may hold.
	maxRecordSize = corev1.MaxSecretSize
)

// Journal returns a store that keeps each record in a ConfigMap of its own,
// named for the instance and the record.
func (c *Client) Journal() journal.Store { return configMaps{c} }

type configMaps struct{ *Client }

// objectName joins two DNS labels with a dot, which neither can hold, so that
// no two instances share a ConfigMap.
func (s configMaps) objectName(record string) string { return s.instance + "." + record }

func (s configMaps) Read(ctx context.Context, name string) ([]byte, string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	record, err := s.configMaps.Get(ctx, s.objectName(name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, "", nil
	case err != nil:
		return nil, "", fmt.Errorf("reading ConfigMap %s/%s: %w", s.namespace, s.objectName(name), err)
	}
	if text, ok := record.Data[recordKey]; ok {
		return []byte(text), record.ResourceVersion, nil
	}
	return record.BinaryData[recordKey], record.ResourceVersion, nil
}

func (s configMaps) Write(ctx context.Context, name string, data []byte, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	written, err := s.write(ctx, name, data, version)
	deletedMeanwhile := apierrors.IsNotFound(err) && version != ""
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || deletedMeanwhile {
		err = journal.ErrConflict
	}
	if err != nil {
		return "", fmt.Errorf("writing ConfigMap %s/%s: %w", s.namespace, s.objectName(name), err)
	}
	return written.ResourceVersion, nil
}

func (s configMaps) write(ctx context.Context, name string, data []byte, version string) (*corev1.ConfigMap, error) {
	if len(data) > maxRecordSize {
		return nil, fmt.Errorf("the record has %d bytes and a ConfigMap holds %d; let unfinished work end before adding more", len(data), maxRecordSize)
	}
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.objectName(name), ResourceVersion: version, Labels: s.labels()}}
	if utf8.Valid(data) {
		record.Data = map[string]string{recordKey: string(data)}
	} else {
		record.BinaryData = map[string][]byte{recordKey: data}
	}
	if version == "" {
		return s.configMaps.Create(ctx, record, metav1.CreateOptions{})
	}
	return s.configMaps.Update(ctx, record, metav1.UpdateOptions{})
}

// labels leaves out app.kubernetes.io/instance, by which Argo CD would claim
// the object and prune it.
func (c *Client) labels() map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "tidyscale", "app.kubernetes.io/part-of": c.instance}
}
