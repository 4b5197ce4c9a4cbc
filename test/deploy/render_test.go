//go:build e2e

package deploy

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const noGroups = "version: 1\nhetzner: {}\n"

// shapes holds the least values of each.
var shapes = map[string]Values{
	"sidecar":      {"shape": "sidecar", "config": noGroups},
	"standalone":   {"shape": "standalone", "config": noGroups, "tls": Values{"certManager": true}},
	"cleanup-only": {"shape": "cleanup-only", "config": noGroups},
}

func with(shape string, more Values) Values {
	values := maps.Clone(shapes[shape])
	maps.Copy(values, more)
	return values
}

// manifests holds objects by KIND/NAME.
type manifests map[string]map[string]any

func template(t *testing.T, release string, values Values, flags ...string) ([]byte, error) {
	return Helm(t, values, append([]string{"template", "--kube-version=1.34.0", "--namespace=scaling", "--name-template=" + release}, flags...)...)
}

func render(t *testing.T, values Values, flags ...string) manifests {
	t.Helper()
	text, err := template(t, "tidyscale", values, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return parse(text)
}

func parse(text []byte) manifests {
	all := manifests{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		check(err)
		if object.Object != nil {
			all[object.GetKind()+"/"+object.GetName()] = object.Object
		}
	}
}

// get fails on a field that the type lacks.
func get[T any](t *testing.T, all manifests, key string) (object T) {
	t.Helper()
	if all[key] == nil {
		t.Fatalf("there is no %s", key)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[key], &object, true); err != nil {
		t.Fatalf("%s: %v", key, err)
	}
	return object
}

// pod returns the pod's template, and tidyscale's container in it.
func pod(t *testing.T, all manifests) (corev1.PodTemplateSpec, corev1.Container) {
	t.Helper()
	pod := get[appsv1.Deployment](t, all, "Deployment/tidyscale").Spec.Template
	return pod, append(pod.Spec.InitContainers, pod.Spec.Containers...)[0]
}
