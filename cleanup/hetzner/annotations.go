package hetzner

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The CCM's annotations on a Service.
const (
	annotationPrefix = "load-balancer.hetzner.cloud/"

	nameAnnotation         = annotationPrefix + "name"
	nodeSelectorAnnotation = annotationPrefix + "node-selector"
	privateIPAnnotation    = annotationPrefix + "use-private-ip"
)

// annotations is what a Service says about its targets.
type annotations struct {
	nodeSelector labels.Selector
	// privateIP is nil if the CCM's own default applies.
	privateIP *bool
}

// checkedFirst are the annotations that the CCM parses before it gets to the
// targets. Those about ports come after, and don't keep it from following the Nodes.
var checkedFirst = []struct {
	key, want string
	valid     func(string) bool
}{
	{nodeSelectorAnnotation, "a label selector", isSelector},
	{annotationPrefix + "algorithm-type", "round_robin or least_connections", isAlgorithm},
	{annotationPrefix + "private-ipv4", "an IP address", isIP},
	{annotationPrefix + "disable-public-network", "true or false", isBool},
	{privateIPAnnotation, "true or false", isBool},
}

// parseAnnotations fails where the CCM stops updating the Service's targets.
func parseAnnotations(service *corev1.Service) (annotations, error) {
	for _, check := range checkedFirst {
		if text, set := service.Annotations[check.key]; set && !check.valid(text) {
			return annotations{}, fmt.Errorf("the annotation %s is not %s, so the cloud controller manager updates no target; correct it", check.key, check.want)
		}
	}
	var parsed annotations
	parsed.nodeSelector, _ = labels.Parse(service.Annotations[nodeSelectorAnnotation])
	if private, err := strconv.ParseBool(service.Annotations[privateIPAnnotation]); err == nil {
		parsed.privateIP = &private
	}
	return parsed, nil
}

func isSelector(text string) bool {
	_, err := labels.Parse(text)
	return err == nil
}

func isAlgorithm(text string) bool {
	name := strings.ToLower(text)
	return name == "round_robin" || name == "least_connections"
}

func isIP(text string) bool { return net.ParseIP(text) != nil }

func isBool(text string) bool {
	_, err := strconv.ParseBool(text)
	return err == nil
}
