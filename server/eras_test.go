package server_test

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/nodegroups"
	"github.com/tidyscale/tidyscale/server"
)

// These tests use no generated code. They build each message from its field
// numbers and Kubernetes' own encoders, as an autoscaler of that era does.

type rawCodec struct{}

func (rawCodec) Name() string                       { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error)      { return v.([]byte), nil }
func (rawCodec) Unmarshal(data []byte, v any) error { *v.(*[]byte) = slices.Clone(data); return nil }

func (r *running) raw(t *testing.T, call string, fields ...[]byte) (reply []byte, err error) {
	err = r.conn.Invoke(t.Context(), "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+call, slices.Concat(fields...), &reply, grpc.ForceCodec(rawCodec{}))
	return reply, err
}

func nested(number protowire.Number, fields ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(fields...))
}

func text(number protowire.Number, s string) []byte { return nested(number, []byte(s)) }

func integer(number protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), n)
}

func double(number protowire.Number, f float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), math.Float64bits(f))
}

func kubernetes(t *testing.T, number protowire.Number, object interface{ Marshal() ([]byte, error) }) []byte {
	t.Helper()
	return nested(number, must(object.Marshal())(t))
}

func wantBytes(t *testing.T, got []byte, fields ...[]byte) {
	t.Helper()
	if want := slices.Concat(fields...); !bytes.Equal(got, want) {
		t.Errorf("\n got % x\nwant % x", got, want)
	}
}

func TestTheTemplateIsSentForEveryEra(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "next", Labels: map[string]string{"a": "b"}}}
	r := start(t, canned{template: node}, server.Config{})
	wantBytes(t, must(r.raw(t, "NodeGroupTemplateNodeInfo", text(1, "g")))(t), kubernetes(t, 1, node), kubernetes(t, 2, node))
}

func TestATemplateReplyNeverLacksItsNode(t *testing.T) {
	_, err := start(t, canned{}, server.Config{}).raw(t, "NodeGroupTemplateNodeInfo", text(1, "g"))
	wantCode(t, err, codes.Unimplemented, "no template")
}

func TestOptionsStartFromTheDefaultsOfEveryEra(t *testing.T) {
	old := func(unneeded, unready, provision time.Duration) []byte {
		return slices.Concat(kubernetes(t, 3, &metav1.Duration{Duration: unneeded}), kubernetes(t, 4, &metav1.Duration{Duration: unready}), kubernetes(t, 5, &metav1.Duration{Duration: provision}))
	}
	modern := func(unneeded, unready, provision uint64) []byte {
		return slices.Concat(nested(8, integer(1, unneeded)), nested(9, integer(1, unready)), nested(10, integer(1, provision)))
	}
	shares, flags := slices.Concat(double(1, 0.4), double(2, 0.6)), slices.Concat(integer(6, 1), integer(7, 1))
	answer := slices.Concat(double(1, 0.4), double(2, 0.9), old(time.Minute, time.Hour, 3*time.Minute), flags, modern(60, 3600, 180))
	for era, test := range map[string]struct {
		sent, want []byte
		warnings   int
	}{
		"up to 1.34.1": {nested(2, shares, old(time.Minute, 2*time.Minute, 3*time.Minute), flags), answer, 0},
		"later 1.34":   {nested(2, shares, old(1, 1, 1), flags, modern(60, 120, 180)), answer, 0},
		"from 1.35":    {nested(2, shares, flags, modern(60, 120, 180)), answer, 1},
		"no defaults":  {nil, slices.Concat(double(1, 0.5), double(2, 0.9), old(10*time.Minute, time.Hour, 15*time.Minute), modern(600, 3600, 900)), 0},
	} {
		t.Run(era, func(t *testing.T) {
			r := start(t, canned{options: nodegroups.Options{ScaleDownGPUUtilizationThreshold: new(0.9), ScaleDownUnreadyTime: new(time.Hour)}}, server.Config{})
			for range 2 {
				wantBytes(t, must(r.raw(t, "NodeGroupGetOptions", text(1, "g"), test.sent))(t), nested(1, test.want))
			}
			if got := strings.Count(r.log.String(), "no start-up time"); got != test.warnings {
				t.Errorf("%d warnings about overrides, want %d", got, test.warnings)
			}
		})
	}
}

// Autoscaler 1.34 dereferences each duration without a check.
func TestADurationSentAsZeroComesBackPresent(t *testing.T) {
	zero := &metav1.Duration{}
	reply := must(start(t, canned{}, server.Config{}).raw(t, "NodeGroupGetOptions", nested(2, kubernetes(t, 3, zero), kubernetes(t, 4, zero), kubernetes(t, 5, zero))))(t)
	wantBytes(t, reply, nested(1, nested(3), nested(4), nested(5), nested(8), nested(9), nested(10)))
}

func TestPricesAreReadFromEveryEra(t *testing.T) {
	const noon = 1_800_000_000
	old := func(hours int64) []byte {
		return slices.Concat(kubernetes(t, 2, new(metav1.Unix(noon, 0))), kubernetes(t, 3, new(metav1.Unix(noon+hours*3600, 0))))
	}
	twoHours := func(first protowire.Number) []byte {
		return slices.Concat(nested(first, integer(1, noon)), nested(first+1, integer(1, noon+7200)))
	}
	pod := func(number protowire.Number, containers int) []byte {
		return kubernetes(t, number, &corev1.Pod{Spec: corev1.PodSpec{Containers: make([]corev1.Container, containers)}})
	}
	r := start(t, canned{}, server.Config{})
	for era, sent := range map[string]struct{ node, pod []byte }{
		"up to 1.34.1": {old(2), slices.Concat(pod(1, 4), old(2))},
		"later 1.34":   {slices.Concat(old(9), twoHours(4)), slices.Concat(pod(1, 9), old(9), pod(4, 4), twoHours(5))},
		"from 1.35":    {twoHours(4), slices.Concat(pod(4, 4), twoHours(5))},
	} {
		t.Run(era, func(t *testing.T) {
			wantBytes(t, must(r.raw(t, "PricingNodePrice", sent.node))(t), double(1, 6))
			wantBytes(t, must(r.raw(t, "PricingPodPrice", sent.pod))(t), double(1, 8))
		})
	}
	for _, bad := range []struct {
		call, mention string
		sent          []byte
	}{
		{"PricingNodePrice", "startTimestamp", nil},
		{"PricingNodePrice", "not before", old(-1)},
		{"PricingPodPrice", "pod_bytes", old(1)},
		{"PricingPodPrice", "pod_bytes", slices.Concat(old(1), text(4, `{"kind":"Pod"}`))},
	} {
		_, err := r.raw(t, bad.call, bad.sent)
		wantCode(t, err, codes.InvalidArgument, bad.mention)
	}
}

func TestAnInstanceErrorHasAStateACodeAndValidText(t *testing.T) {
	r := start(t, canned{instances: []nodegroups.Instance{
		{ID: "a", State: nodegroups.Running, Failure: &nodegroups.Failure{Code: "never sent"}},
		{ID: "b", State: nodegroups.Creating, Failure: &nodegroups.Failure{Code: "quota", Message: "full", OutOfResources: true}},
		{ID: "c", State: nodegroups.Creating, Failure: &nodegroups.Failure{Message: "cut \xc3"}},
		{ID: "d", State: nodegroups.Deleting},
	}}, server.Config{})
	wantBytes(t, must(r.raw(t, "NodeGroupNodes", text(1, "g")))(t),
		nested(1, text(1, "a"), nested(2, integer(1, 1))),
		nested(1, text(1, "b"), nested(2, integer(1, 2), nested(2, text(1, "quota"), text(2, "full"), integer(3, 1)))),
		nested(1, text(1, "c"), nested(2, integer(1, 2), nested(2, text(1, "failed"), text(2, "cut ?"), integer(3, 99)))),
		nested(1, text(1, "d"), nested(2, integer(1, 3))),
	)
}
