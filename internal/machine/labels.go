package machine

import (
	"maps"
	"slices"
	"strings"
)

// Labels is a Node's labels packed into one string, which takes a fraction of
// a map's memory and compares with ==. It satisfies the Labels interface of
// k8s.io/apimachinery/pkg/labels.
type Labels string

// PackLabels packs valid Kubernetes labels, which hold no "=" or ",".
func PackLabels(labels map[string]string) Labels {
	pairs := make([]string, 0, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return Labels(strings.Join(pairs, ","))
}

// Lookup returns the value of a label and whether it is set.
func (l Labels) Lookup(key string) (string, bool) {
	for pair := range strings.SplitSeq(string(l), ",") {
		if k, value, ok := strings.Cut(pair, "="); ok && k == key {
			return value, true
		}
	}
	return "", false
}

// Has reports whether a label is set.
func (l Labels) Has(key string) bool {
	_, ok := l.Lookup(key)
	return ok
}

// Get returns the value of a label, or "".
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
