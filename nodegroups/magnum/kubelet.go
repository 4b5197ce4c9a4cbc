package magnum

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidyscale/tidyscale/nodegroups"
)

// applyKubeletOptions follows the flags in Magnum's label kubelet_options that
// change what a Node looks like. It passes over a malformed value, with which
// no kubelet would start.
func applyKubeletOptions(t *nodegroups.Template, options string) {
	flags := parseFlags(options)
	for _, pair := range flags["node-labels"] {
		key, value, _ := strings.Cut(pair, "=")
		t.Labels[key] = value
	}
	for _, taint := range flags["register-with-taints"] {
		if pair, effect, ok := strings.Cut(taint, ":"); ok {
			key, value, _ := strings.Cut(pair, "=")
			t.Taints = append(t.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	for _, limit := range flags["max-pods"] {
		if pods, err := resource.ParseQuantity(limit); err == nil {
			t.Capacity[corev1.ResourcePods] = pods
		}
	}
	if thresholds, given := flags["eviction-hard"]; given {
		// Giving any threshold drops the defaults of all.
		clear(t.Reserved)
		kinds := map[string]corev1.ResourceName{"memory.available": corev1.ResourceMemory, "nodefs.available": corev1.ResourceEphemeralStorage}
		for _, threshold := range thresholds {
			if signal, amount, _ := strings.Cut(threshold, "<"); kinds[signal] != "" {
				reserve(t, kinds[signal], amount)
			}
		}
	}
	for _, pair := range append(flags["kube-reserved"], flags["system-reserved"]...) {
		kind, amount, _ := strings.Cut(pair, "=")
		reserve(t, corev1.ResourceName(kind), amount)
	}
}

// reserve adds a quantity, or a percentage of the capacity, to what pods can't have.
func reserve(t *nodegroups.Template, kind corev1.ResourceName, amount string) {
	capacity, exists := t.Capacity[kind]
	more, err := resource.ParseQuantity(amount)
	if digits, isShare := strings.CutSuffix(amount, "%"); isShare {
		var percent float64
		percent, err = strconv.ParseFloat(digits, 64)
		more = *resource.NewQuantity(int64(float64(capacity.Value())*percent/100), resource.BinarySI)
	}
	if exists && err == nil && more.Sign() > 0 {
		more.Add(t.Reserved[kind])
		t.Reserved[kind] = more
	}
}

// parseFlags returns the comma-separated items of each flag, however it is
// quoted and however often it is given.
func parseFlags(options string) map[string][]string {
	flags := map[string][]string{}
	var name string
	for word := range strings.FieldsSeq(strings.NewReplacer(`"`, "", `'`, "", `\`, "").Replace(options)) {
		if flag, isFlag := strings.CutPrefix(word, "--"); isFlag {
			name, word, _ = strings.Cut(flag, "=")
		}
		flags[name] = append(flags[name], strings.FieldsFunc(word, func(c rune) bool { return c == ',' })...)
	}
	return flags
}
