package strictyaml

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

type Limits struct {
	Min int `yaml:"min"`
	Max int `yaml:"max" required:"true" doc:"Most."`
}

type pool struct {
	Name   string `yaml:"name"`
	Limits `yaml:",inline"`
	Labels map[string]string `yaml:"labels,omitempty"`
}

type source struct {
	File string `yaml:"file"`
}

type sample struct {
	Token    source         `yaml:"token"`
	Mode     string         `yaml:"mode" enum:"off,report" default:"report"`
	Wait     time.Duration  `yaml:"wait" default:"1m"`
	Price    float64        `yaml:"price"`
	Public   *bool          `yaml:"public" default:"true"`
	PodCIDRs []netip.Prefix `yaml:"podCIDRs"`
	Pools    []pool         `yaml:"pools"`
}

func decode(text string) (s sample, lines Lines, err error) {
	doc, err := Parse([]byte(text))
	if err != nil {
		return s, nil, err
	}
	lines, err = doc.Decode(&s)
	return s, lines, err
}

func TestTheKeyDecidesHowAValueIsRead(t *testing.T) {
	for text, want := range map[string]sample{
		`{mode: off, wait: 90s, price: 1}`:             {Mode: "off", Wait: 90 * time.Second, Price: 1},
		`{price: "0.5", public: "No"}`:                 {Price: 0.5, Public: new(false)},
		"---\n# nothing\n---\nwait: 1s\r\n---\n":       {Wait: time.Second},
		"token:\nwait:\npools:\npublic: ~":             {},
		`podCIDRs: [10.42.0.0/16]`:                     {PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16")}},
		`pools: [{name: 007, max: "3"}]`:               {Pools: []pool{{Name: "007", Limits: Limits{Max: 3}}}},
		`pools: [{max: 1, labels: {v: 1.10, role: }}]`: {Pools: []pool{{Limits: Limits{Max: 1}, Labels: map[string]string{"v": "1.10", "role": ""}}}},
		`pools: [&a {name: a, max: 3}, {name: b, <<: *a}]`: {Pools: []pool{
			{Name: "a", Limits: Limits{Max: 3}}, {Name: "b", Limits: Limits{Max: 3}},
		}},
	} {
		got, _, err := decode(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"# only this\n":                   "the file is empty",
		"wait:\u00a01s\nmode: off":        "not valid YAML: line 2: mapping values are not allowed in this context; the file has no-break spaces, as from a web page, and YAML needs plain ones",
		"token: {file: !env A}":           `line 1: token.file: tags such as !!binary or !env are not supported; quote a value that starts with "!"`,
		"- a":                             "line 1: must be a mapping with the keys token, mode, wait, price, public, podCIDRs, pools",
		"wait: 1s\npod_cidrs: []":         `line 2: unknown key "pod_cidrs"; did you mean podCIDRs?`,
		"pools:\n- name: a\n  mxa: 3":     `line 3: pools[0]: unknown key "mxa"; did you mean max?`,
		"token:\n  secretName: a":         `line 2: token: key "secretName" is unknown; the keys here are file`,
		"pools:\n- name: a":               "line 2: pools[0]: max is required",
		"pools:\n- max: 2.5":              "line 2: pools[0].max: must be a whole number in decimal, with no leading zero",
		"pools:\n- max: 010":              "line 2: pools[0].max: must be a whole number in decimal, with no leading zero",
		"pools:\n- max: 1\n-\n":           "line 3: pools[1]: the entry is empty",
		"pools: {max: 1}":                 `line 1: pools: must be a list, with "- " before each entry`,
		"wait: 30":                        "line 1: wait: must be a duration such as 30s or 1h30m",
		"wait: -1s":                       "line 1: wait: must be a duration such as 30s or 1h30m",
		"price: NaN":                      "line 1: price: must be a number such as 0.5",
		"public: maybe":                   "line 1: public: must be true or false",
		"podCIDRs: [10.42.0.0]":           "line 1: podCIDRs[0]: must be an address range such as 10.42.0.0/16",
		"mode: Report":                    "line 1: mode: must be one of off, report; did you mean report?",
		"mode: false":                     `line 1: mode: must be one of off, report; Helm turns a bare off into false, so write "off" in quotes`,
		"wait: 1s\nmode: off\nwait: 2s":   `line 3: key "wait" was already given on line 1`,
		"wait: 1s\n---\nmode: off":        "line 2: a second YAML document begins; put all settings in one",
		"token: {{ .Values.token }}":      "line 1: token: a key must be a plain word; is a template such as {{ ... }} left unfilled?",
		"token: &a\n  <<: *a":             `line 1: token: "<<" takes mappings, none of which may contain itself`,
		"wait: soon\nprice: cheap":        "line 1: wait: must be a duration such as 30s or 1h30m\nline 2: price: must be a number such as 0.5",
		"wait: 1s\ntoken:\n\tfile: /path": "not valid YAML: line 3: found character that cannot start any token; indent with spaces, not tabs, and quote a value that starts with @, % or `",
	} {
		if _, _, err := decode(text); err == nil || err.Error() != want {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestZeroIsRefusedOnlyWhereItWouldBecomeTheDefault(t *testing.T) {
	var into struct {
		Most  int           `yaml:"most" default:"20"`
		Rate  float64       `yaml:"rate" default:"20"`
		Wait  time.Duration `yaml:"wait" default:"1m"`
		Least int           `yaml:"least"`
		Delay time.Duration `yaml:"delay" default:"0s"`
		Share *int          `yaml:"share" default:"20"`
	}
	for text, refused := range map[string]bool{
		"most: 0": true, "rate: 0.0": true, "wait: 0m": true, "{least: &none 0, most: *none}": true,
		"most: 1": false, "least: 0": false, "delay: 0": false, "share: 0": false,
	} {
		doc, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := doc.Decode(&into); (err != nil) != refused {
			t.Errorf("%q: got error %v", text, err)
		}
	}
}

func TestAMisplacedSecretIsNeverRepeated(t *testing.T) {
	const secret = "k9ZqX2w7Lm"
	for _, form := range []string{
		"%s", "token: %s", "token: *%s", "token: {%s}", "token: {file:%s}", "token: [%s]", "token: !!int %s", "token: !%s x", "token: '%s",
		"%s: x", "{%[1]s: x, %[1]s: y}", "mode: %s", "wait: %s", "price: %s", "public: %s", "podCIDRs: [%s]", "pools: [{max: %s}]",
	} {
		_, _, err := decode(fmt.Sprintf(form, secret))
		if err == nil || strings.Contains(err.Error(), secret[:5]) {
			t.Errorf("%q: got error %v", form, err)
		}
	}
}

func TestAliasesCannotExhaustTheProcess(t *testing.T) {
	text := "pools:\n- &p0 {max: 1}\n"
	for i := range 12 {
		text += fmt.Sprintf("- &p%d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*p%d,", i), 9))
	}
	if _, _, err := decode(text); err == nil || !strings.Contains(err.Error(), "aliases expand") {
		t.Errorf("got error %v", err)
	}
}

func TestEachPathKnowsItsLine(t *testing.T) {
	_, lines, err := decode("wait: 1s\npools:\n- max: 1\n- name: b\n  max: 2")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{"pools[1].max": 5, "pools[1]": 4, "pools": 2, "price": 0} {
		if got := lines[path]; got != want {
			t.Errorf("%s is on line %d, want %d", path, got, want)
		}
	}
}

func TestTheSchemaFollowsTheTags(t *testing.T) {
	properties := ShapeOf(reflect.TypeFor[sample]()).Schema("sample").Properties
	for key, want := range map[string]string{
		"mode":   `{"type":"string","enum":["off","report"],"default":"report"}`,
		"public": `{"type":"boolean","default":true}`,
		"wait":   `{"type":"string","pattern":"^(0|([0-9]*\\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$","not":{"pattern":"^[^1-9]*$"},"default":"1m"}`,
		"pools": `{"type":"array","items":{"type":"object","required":["max"],"properties":{` +
			`"labels":{"type":"object","additionalProperties":{"type":"string"}},"max":{"description":"Most.","type":"integer"},` +
			`"min":{"type":"integer"},"name":{"type":"string"}},"additionalProperties":false}}`,
	} {
		if got, err := json.Marshal(properties[key]); err != nil || string(got) != want {
			t.Errorf("%s: %v\n got %s\nwant %s", key, err, got, want)
		}
	}
}
