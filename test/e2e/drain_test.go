//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/test/stage"
)

const noTaint = `{"spec":{"unschedulable":null,"taints":null}}`

func TestANodeComesBackAfterACrashAlthoughNoAutoscalerCalls(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(threeWorkers)))
	victim := s.Members(workers)[0]
	server := s.drive(s.serve())
	patchNode(t, s.cluster, victim.Name, "cluster-autoscaler", autoscalerTaint)
	s.awaitBackend(victim, false)
	server.Kill()

	patchNode(t, s.cluster, victim.Name, "cluster-autoscaler", noTaint)
	s.serve().AwaitLine(`"reason":"NodeReattached"`)
	s.awaitTidy()
	if labels := s.node(victim.Name).Labels; labels[machine.DetachedLabel] != "" {
		t.Errorf("its labels are %v", labels)
	}
}

func TestWithTheRightsOfTheFirstReleaseADeletionGoesOnAndWhatIsLeftOutIsSaidOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(threeWorkers)))
	s.setTrafficPolicy(corev1.ServiceExternalTrafficPolicyLocal)
	kubeconfig := s.cluster.Admit(t, "released", kube.Features{Scaling: true, ConfigMapJournal: true, ReadServices: true})
	config, env := stage.Configure(t, nil, s.Cloud)
	server := s.drive(stage.Serve(t, env, "--config="+config, "--kubeconfig="+kubeconfig, "--name=released"))
	for i, victim := range s.Members(workers)[:2] {
		patchNode(t, s.cluster, victim.Name, "cluster-autoscaler", autoscalerTaint)
		server.AwaitLine("a Node stays in its load balancers")
		check(t, s.remove(server, victim))
		s.awaitWorkers(server, 2-i)
	}
	s.awaitTidy()
	if output := server.Output(); strings.Count(output, `"reason":"RightMissing"`) != 2 || strings.Contains(output, "CleanupFailed") {
		t.Errorf("want one Event for each of two features:\n%s", output)
	}
}

func (s *scene) attach(node, volume string) {
	s.t.Helper()
	must(s.cluster.StorageV1().VolumeAttachments().Create(s.t.Context(), &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: volume},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: "csi.example.com", NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume}},
	}, metav1.CreateOptions{}))(s.t)
}

// addPodWithVolume makes a pod whose claim is bound to a volume of the same name.
func (s *scene) addPodWithVolume(node, name string) {
	s.t.Helper()
	must(s.cluster.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Create(s.t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName: name, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}, metav1.CreateOptions{}))(s.t)
	pod := stage.NewPod(name, "50m")
	pod.Spec.NodeName = node
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	must(s.cluster.Pods().Create(s.t.Context(), pod, metav1.CreateOptions{}))(s.t)
	s.attach(node, name)
}

func TestADeletionWaitsOnlyForTheVolumesThatTheDrainFrees(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(threeWorkers)))
	victim, other := s.Members(workers)[0], s.Members(workers)[1]
	s.attach(other.Name, "elsewhere")
	s.addPodWithVolume(victim.Name, "of-a-daemonset")
	s.addPodWithVolume(victim.Name, "evicted")
	check(t, s.cluster.Pods().Delete(t.Context(), "evicted", *metav1.NewDeleteOptions(600)))
	config, env := stage.Configure(t, map[string]any{"cleanup": map[string]string{"volumeTimeout": "1h"}}, s.Cloud)
	server := s.drive(s.serveWith(env, "--config="+config))

	check(t, s.remove(server, victim))
	stage.Await(t, func() error {
		if status := server.Get("/status"); !strings.Contains(status, "waiting for volumes") {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
	check(t, s.cluster.StorageV1().VolumeAttachments().Delete(t.Context(), "evicted", metav1.DeleteOptions{}))
	s.awaitWorkers(server, 2)
	if strings.Contains(server.Output(), "VolumesStillAttached") {
		t.Error("it warned of a volume that no drain removes")
	}
}

func endpointsAreReadByTheirConditions(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	on := func(node string, ready, serving *bool) discoveryv1.Endpoint {
		return discoveryv1.Endpoint{Addresses: []string{"10.42.0.2"}, NodeName: &node, Conditions: discoveryv1.EndpointConditions{Ready: ready, Serving: serving}}
	}
	yes, no := new(true), new(false)
	for service, endpoints := range map[string][]discoveryv1.Endpoint{
		"shop":  {on("ready", yes, yes), on("unset", nil, nil), on("terminating", no, yes), on("starting", no, no)},
		"other": {on("other", yes, yes)},
	} {
		must(cluster.DiscoveryV1().EndpointSlices("default").Create(t.Context(), &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
			AddressType: discoveryv1.AddressTypeIPv4, Endpoints: endpoints,
		}, metav1.CreateOptions{}))(t)
	}
	got := must(client.Cluster(nil).Endpoints(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}}))(t)
	if !slices.Equal(got.Ready, []string{"ready", "unset"}) || !slices.Equal(got.Serving, []string{"ready", "unset", "terminating"}) {
		t.Errorf("got %+v", got)
	}
}

func theAutoscalersFlagsAreFound(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	want := []string{"/cluster-autoscaler", "--cloud-provider", "externalgrpc"}
	for name, args := range map[string][]string{"autoscaler": want, "built-in": {"/cluster-autoscaler", "--cloud-provider=hetzner"}} {
		pod := stage.NewPod(name, "50m")
		pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args = args[:1], args[1:]
		must(cluster.CoreV1().Pods(stage.Namespace).Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	}
	if got := must(client.AutoscalerArgs(t.Context()))(t); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
