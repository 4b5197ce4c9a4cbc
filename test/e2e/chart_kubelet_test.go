//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/deploy"
	"github.com/tidyscale/tidyscale/test/stage"
)

// Neither is a default of tidyscale's, so a flag that the chart forgets shows.
const releaseNamespace, releaseName = "scaling", "tidyscale-test"

// release is the chart installed in a scene. It stands in for the kubelet that
// would run the pod.
type release struct {
	*scene
	pod corev1.PodSpec
}

// newRelease borrows no cluster: with no controllers, a namespace never goes.
func newRelease(t *testing.T, world sim.World) *release {
	r := &release{scene: &scene{t: t, Cloud: stage.NewCloud(t, world), cluster: stage.NewCluster(t)}}
	namespace := metav1.ObjectMeta{Name: releaseNamespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	must(r.cluster.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: namespace}, metav1.CreateOptions{}))(t)
	r.cluster.AddService(t, world.Service())
	r.kubelets = r.cluster.RunKubelets(t, world)
	r.kubelets.AwaitNodes(t, world.Servers()...)
	r.addSecret("cloud", r.Env)
	return r
}

func (r *release) addSecret(name string, data map[string]string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}
	must(r.cluster.CoreV1().Secrets(releaseNamespace).Create(r.t.Context(), secret, metav1.CreateOptions{}))(r.t)
}

// install installs or upgrades the chart, with further keys of the configuration.
func (r *release) install(values deploy.Values, keys map[string]any) {
	t := r.t
	t.Helper()
	path, _ := stage.Configure(t, keys, r.Cloud)
	values["extraArgs"] = []string{"--pod-cidr=" + stage.PodCIDR}
	values["envFrom"] = []deploy.Values{{"secretRef": deploy.Values{"name": "cloud"}}}
	must(deploy.Helm(t, values, "upgrade", "--install", "--kubeconfig="+r.cluster.Kubeconfig, "--namespace="+releaseNamespace, "--set-file=config="+path, releaseName))(t)
	r.pod = must(r.cluster.AppsV1().Deployments(releaseNamespace).Get(t.Context(), releaseName, metav1.GetOptions{}))(t).Spec.Template.Spec

	// The namespace admits only pods that meet the restricted standard.
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: releaseName}, Spec: r.pod}
	must(r.cluster.CoreV1().Pods(releaseNamespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(t)
	r.cluster.AwaitRights(t, releaseNamespace, r.pod.ServiceAccountName)
	r.kubeconfig = r.cluster.KubeconfigOf(t, releaseNamespace, r.pod.ServiceAccountName)
}

// start runs tidyscale's container, but on free ports of loopback.
func (r *release) start() *stage.Server {
	t := r.t
	t.Helper()
	container := slices.Concat(r.pod.InitContainers, r.pod.Containers)[0]
	args := r.mount(container)
	if args[0] != "serve" {
		t.Fatalf("the container runs %q", args)
	}
	server := stage.Serve(t, r.secret(container.EnvFrom[0].SecretRef.Name), append(args[1:], "--kubeconfig="+r.kubeconfig)...)
	r.wantNothingForbidden(server.Process)
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if !slices.Contains(args, "--metrics-listen=:"+probe.HTTPGet.Port.String()) {
			t.Errorf("nothing listens for the probe of %s", probe.HTTPGet.Path)
		}
		// Before any call: the autoscaler's container waits for this.
		server.Get(probe.HTTPGet.Path)
	}
	return server
}

// mount writes a container's volumes under a directory, and returns its
// arguments with the paths moved there. edits are pairs of old and new text.
func (r *release) mount(container corev1.Container, edits ...string) (args []string) {
	root := r.t.TempDir()
	var moves []string
	for _, mount := range container.VolumeMounts {
		dir := filepath.Join(root, mount.MountPath)
		check(r.t, os.MkdirAll(dir, 0o700))
		moves = append(moves, mount.MountPath+"/", dir+"/")
		for name, content := range r.files(mount.Name) {
			check(r.t, os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer(edits...).Replace(content)), 0o400))
		}
	}
	for _, arg := range container.Args {
		args = append(args, strings.NewReplacer(moves...).Replace(arg))
	}
	return args
}

func (r *release) files(name string) map[string]string {
	volume := r.pod.Volumes[slices.IndexFunc(r.pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })]
	if volume.Secret != nil {
		return r.secret(volume.Secret.SecretName)
	}
	return must(r.cluster.CoreV1().ConfigMaps(releaseNamespace).Get(r.t.Context(), volume.ConfigMap.Name, metav1.GetOptions{}))(r.t).Data
}

func (r *release) secret(name string) map[string]string {
	data := map[string]string{}
	for key, value := range must(r.cluster.CoreV1().Secrets(releaseNamespace).Get(r.t.Context(), name, metav1.GetOptions{}))(r.t).Data {
		data[key] = string(value)
	}
	return data
}

func (r *release) wantNothingForbidden(process *stage.Process) {
	r.t.Cleanup(func() {
		for line := range strings.Lines(process.Output()) {
			if strings.Contains(line, "is forbidden") {
				r.t.Errorf("the chart grants too little: %s", line)
			}
		}
	})
}

// may asks the API server about a right such as "create pods/eviction", in
// kube-system unless a namespace follows.
func (r *release) may(right string) bool {
	words := append(strings.Fields(right), "")
	resource, subresource, _ := strings.Cut(words[1], "/")
	return must(r.cluster.AuthorizationV1().SubjectAccessReviews().Create(r.t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + releaseNamespace + ":" + r.pod.ServiceAccountName,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: words[0], Resource: resource, Subresource: subresource, Namespace: cmp.Or(words[2], metav1.NamespaceSystem)},
		},
	}, metav1.CreateOptions{}))(r.t).Status.Allowed
}
