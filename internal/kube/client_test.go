package kube

import (
	"errors"
	"os"
	"strings"
	"testing"
)

const nowhere = "http://127.0.0.1:1"

func TestTheNamespaceIsTheFlagsThenTheKubeconfigsThenKubeSystem(t *testing.T) {
	for _, test := range []struct{ flag, file, want string }{{"a", "b", "a"}, {"", "b", "b"}, {"", "", "kube-system"}} {
		client := must(Connect(Config{Kubeconfig: kubeconfig(t, nowhere, test.file), Namespace: test.flag}))(t)
		if client.Namespace() != test.want {
			t.Errorf("%+v: got %s", test, client.Namespace())
		}
	}
}

func TestAPersonsOwnKubeconfigIsNeverPickedUp(t *testing.T) {
	t.Setenv("KUBECONFIG", kubeconfig(t, nowhere, ""))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if _, err := Connect(Config{}); !errors.Is(err, ErrNoCluster) {
		t.Errorf("got %v", err)
	}
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	good := kubeconfig(t, nowhere, "")
	for want, config := range map[string]Config{
		"no such file":           {Kubeconfig: good + ".missing"},
		"has no current context": {Kubeconfig: os.DevNull},
		`instance name "a.b"`:    {Kubeconfig: good, Instance: "a.b"},
		`namespace "Big"`:        {Kubeconfig: good, Namespace: "Big"},
	} {
		if _, err := Connect(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
