//go:build e2e

package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/daemon"
	"github.com/tidyscale/tidyscale/internal/kube"
)

var allMonitoring = Values{"monitoring": Values{"podMonitor": true, "alerts": true, "dashboard": true, "labels": Values{"release": "prometheus"}}}

func TestHelmLintPasses(t *testing.T) {
	for shape := range shapes {
		if _, err := Helm(t, with(shape, allMonitoring), "lint", "--strict", "--kube-version=1.34.0"); err != nil {
			t.Errorf("%s: %v", shape, err)
		}
	}
}

func TestRightsAreExactlyWhatTheConfigurationNeeds(t *testing.T) {
	for _, modes := range []string{
		"",
		"guard:\nsweep:\ncleanup:",
		"guard: {mode: off}",
		"sweep: {mode: off}",
		"guard: {mode: off}\nsweep: {mode: \"off\"}",
		"guard: {mode: enforce}\nsweep: {mode: off}",
		"cleanup: {modes: {node: report}}",
		"cleanup: {modes: {node: off}}",
		"cleanup: {modes: {early-detach: off, volumes: off}}\nguard: {mode: off}\nsweep: {mode: off}",
		"cleanup: {modes: {early-detach: report, volumes: report}}",
		"cleanup: {modes: {backends: report}}",
		"cleanup:\r\n  modes:\r\n    node: 'enforce' # no CCM\r\n",
	} {
		for shape := range shapes {
			t.Run(shape+" "+modes, func(t *testing.T) {
				t.Parallel()
				parts := daemon.Parts{Config: must(config.Parse([]byte(noGroups + modes)))}
				features := parts.Features(true)
				features.Scaling = shape != "cleanup-only"
				features.Volumes = features.Scaling && parts.Config.Cleanup.Modes["volumes"] != "off"
				cluster, namespaced := kube.Rules("tidyscale", features)

				all := render(t, with(shape, Values{"config": noGroups + modes}))
				granted := [][]rbacv1.PolicyRule{get[rbacv1.ClusterRole](t, all, "ClusterRole/tidyscale").Rules, get[rbacv1.Role](t, all, "Role/tidyscale").Rules}
				if diff := cmp.Diff([][]rbacv1.PolicyRule{cluster, namespaced}, granted); diff != "" {
					t.Errorf("rules (-needed +granted):\n%s", diff)
				}
				if _, ok := all["ClusterRole/tidyscale-autoscaler"]; ok != (shape == "sidecar") {
					t.Errorf("has the autoscaler's rights: %v", ok)
				}
			})
		}
	}
}

func TestTheGuardsWatchesCanBeLeftOut(t *testing.T) {
	want, _ := kube.Rules("tidyscale", kube.Features{Scaling: true, ReadServices: true, EarlyDetach: true, Volumes: true})
	all := render(t, with("sidecar", Values{"withoutGuardWatches": true}))
	if diff := cmp.Diff(want, get[rbacv1.ClusterRole](t, all, "ClusterRole/tidyscale").Rules); diff != "" {
		t.Errorf("rules (-needed +granted):\n%s", diff)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const awkward = "{{ .Release.Name }} \"no\": 'off' # \\n\n---\n\tkind: Secret ü 😀"
	text := "\ufeff  # {{ .Release.Name }} \"ü\" \\ 😀 \r\n---\r\n" + noGroups + "\n\n# no final newline"
	file := filepath.Join(t.TempDir(), "tidyscale.yaml")
	check(os.WriteFile(file, []byte(text), 0o600))
	all := render(t, with("sidecar", Values{
		"extraArgs":      []string{awkward},
		"autoscaler":     Values{"extraArgs": []string{awkward}},
		"env":            []corev1.EnvVar{{Name: "A", Value: awkward}},
		"podAnnotations": Values{"note": awkward},
		"podLabels":      Values{"spot": "yes", "app.kubernetes.io/name": "other"},
		"secrets":        []string{"123"},
	}), "--set-file=config="+file, "--namespace=1234")

	pod, container := pod(t, all)
	for i, got := range []string{container.Args[len(container.Args)-1], container.Env[0].Value, pod.Annotations["note"], pod.Spec.Containers[0].Args[4]} {
		if got != awkward {
			t.Errorf("text %d became %q", i, got)
		}
	}
	if pod.Labels["spot"] != "yes" || pod.Labels["app.kubernetes.io/name"] != "tidyscale" {
		t.Errorf("labels: %v", pod.Labels)
	}
	if got := get[corev1.ConfigMap](t, all, "ConfigMap/tidyscale").Data["tidyscale.yaml"]; got != text {
		t.Errorf("the configuration became %q", got)
	}
	if got := get[rbacv1.RoleBinding](t, all, "RoleBinding/tidyscale"); got.Namespace != "1234" || got.Subjects[0].Namespace != "1234" {
		t.Errorf("binding: %+v", got)
	}
}

func TestAnyReleaseNameGivesValidNames(t *testing.T) {
	for _, release := range []string{"1", "true", "a.b", strings.Repeat("long-", 10) + "end"} {
		for key := range parse(must(template(t, release, with("standalone", allMonitoring)))) {
			if _, name, _ := strings.Cut(key, "/"); len(validation.IsDNS1035Label(name)) > 0 {
				t.Errorf("release %s has %s", release, key)
			}
		}
	}
}

func TestAChangedConfigurationRestartsThePod(t *testing.T) {
	before, _ := pod(t, render(t, shapes["sidecar"]))
	after, _ := pod(t, render(t, with("sidecar", Values{"config": noGroups + "podCIDRs: [10.42.0.0/16]"})))
	if cmp.Equal(before, after) {
		t.Error("the pod's template is the same")
	}
}

func TestValuesThatCannotWorkAreRefused(t *testing.T) {
	for want, values := range map[string]Values{
		"make push":              with("sidecar", Values{"image": ""}),
		"autoscaler.tag":         with("sidecar", Values{"autoscaler": Values{"tag": ""}}),
		"--set-file config":      with("sidecar", Values{"config": ""}),
		"not its name":           with("sidecar", Values{"config": "tidyscale.yaml"}),
		"line 2":                 with("sidecar", Values{"config": "version: 1\n\thetzner: {}"}),
		"UTF-8":                  with("sidecar", Values{"config": "v\x00:\x00"}),
		"only for shape":         with("sidecar", Values{"tls": Values{"certManager": true}}),
		"needs mutual TLS":       with("standalone", Values{"tls": Values{}}),
		"give either":            with("standalone", Values{"tls": Values{"certManager": true, "secretName": "mine"}}),
		"openstack.heat":         with("cleanup-only", Values{"config": string(read("examples/heat.yaml"))}),
		"extraArgs has --nodes":  with("cleanup-only", Values{"extraArgs": []string{"--nodes=0:1:a"}}),
		"shape":                  with("sidecar", Values{"shape": "side-car"}),
		"replicaCount":           with("sidecar", Values{"replicaCount": 2}),
		"values don't meet the ": with("sidecar", Values{"config": Values{"version": 1}}),
	} {
		if _, err := template(t, "tidyscale", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := template(t, "tidyscale", shapes["sidecar"], "--kube-version=1.28.9+k3s1"); err == nil || !strings.Contains(err.Error(), "1.29") {
		t.Errorf("on a cluster without native sidecars: %v", err)
	}
}

func TestAnEmptyListOfPeersAdmitsNobody(t *testing.T) {
	for _, c := range []struct {
		shape  string
		policy Values
		open   []int
	}{
		{"sidecar", Values{}, []int{8087, 8085}},
		{"standalone", Values{}, []int{8086, 8087}},
		{"standalone", Values{"grpcFrom": []any{}}, []int{8087}},
		{"cleanup-only", Values{"metricsFrom": []any{}}, nil},
	} {
		var open []int
		for _, rule := range get[networkingv1.NetworkPolicy](t, render(t, with(c.shape, Values{"networkPolicy": c.policy})), "NetworkPolicy/tidyscale").Spec.Ingress {
			if len(rule.From) == 0 {
				t.Errorf("%v: a rule admits everyone", c)
			}
			for _, port := range rule.Ports {
				open = append(open, port.Port.IntValue())
			}
		}
		if !slices.Equal(open, c.open) {
			t.Errorf("%v: the open ports are %v", c, open)
		}
	}
}

func TestTheCertificatesFitTheirUsers(t *testing.T) {
	all := render(t, shapes["standalone"])
	field := func(key string, path ...string) string {
		value, _, _ := unstructured.NestedFieldNoCopy(all[key], append([]string{"spec"}, path...)...)
		return strings.Trim(fmt.Sprint(value), "[]")
	}
	for _, name := range []string{"server", "client"} {
		issuer := field("Certificate/tidyscale-"+name, "issuerRef", "name")
		if got := field("Issuer/"+issuer, "ca", "secretName"); got != "tidyscale-ca" || got != field("Certificate/tidyscale-ca", "secretName") {
			t.Errorf("the %s's certificate is signed with %s", name, got)
		}
	}
	host := get[corev1.Service](t, all, "Service/tidyscale").Name + ".scaling.svc"
	client := get[corev1.ConfigMap](t, all, "ConfigMap/tidyscale-externalgrpc").Data["cloud-config.yaml"]
	if got := field("Certificate/tidyscale-server", "dnsNames"); got != host || !strings.Contains(client, "address: "+got+":8086\n") {
		t.Errorf("the certificate is for %s, and the autoscaler has:\n%s", got, client)
	}
	if pod, _ := pod(t, all); pod.Spec.Volumes[1].Secret.SecretName != field("Certificate/tidyscale-server", "secretName") {
		t.Errorf("the pod mounts %v", pod.Spec.Volumes)
	}
	if name := field("Certificate/tidyscale-client", "secretName"); !strings.Contains(string(read("upstream/standalone.yaml")), "secretName: "+name+"}") {
		t.Errorf("the upstream values don't mount %s", name)
	}
}
