// Package deploy tests what is under deploy/, and runs Helm for the end-to-end
// tests. Its tests that need helm, kubectl or promtool have the tag e2e.
package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Root is deploy/, as seen from any package directly under test/.
const Root = "../../deploy"

// Values are a chart's values.
type Values map[string]any

// Helm runs a subcommand on the chart, with an image and an autoscaler that are
// never pulled. It knows of no cluster unless args name a kubeconfig.
func Helm(t testing.TB, values Values, args ...string) ([]byte, error) {
	t.Helper()
	dir := t.TempDir()
	args = append(args, filepath.Join(Root, "chart"))
	for i, layer := range []Values{{"image": "never-pulled:1", "autoscaler": Values{"tag": "v1.34.3"}}, values} {
		path := filepath.Join(dir, fmt.Sprint(i, ".json"))
		text, err := json.Marshal(layer)
		if err == nil {
			err = os.WriteFile(path, text, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		args = append(args, "--values", path)
	}
	return Run(t, "helm", args...)
}

// Run returns a program's output. The program gets an empty home and no
// variables, so that it can't come upon a real cluster.
func Run(t testing.TB, program string, args ...string) ([]byte, error) {
	t.Helper()
	var complaints bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir()}, &complaints
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", program, err, output, &complaints)
	}
	return output, nil
}
