package heat_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
	"github.com/tidyscale/tidyscale/nodegroups/heat"
)

// example returns a stack of three from the shipped template, after
// replacements in its text.
func example(t *testing.T, replacements ...string) openstacksim.Stack {
	t.Helper()
	text, err := os.ReadFile("../../deploy/examples/heat/workers.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return openstacksim.Stack{
		Name: "k8s", Resource: "workers", Template: strings.NewReplacer(replacements...).Replace(string(text)),
		Parameters: map[string]string{"size": "3", "flavor": openstacksim.FlavorName},
	}
}

func driverFor(t *testing.T, stack openstacksim.Stack, config heat.Config) (*openstacksim.Cloud, *heat.Driver) {
	cloud := openstacksim.New(0)
	cloud.AddStack(stack)
	client, _ := cloud.Connect(t)
	return cloud, heat.New(client, config)
}

const (
	countLine    = "      count: {get_param: size}\n"
	policyLine   = "        - resource_list: {get_param: remove}\n"
	mastersGroup = "resources:\n  masters:\n    type: OS::Heat::ResourceGroup\n    properties: {count: 1}\n"
)

func TestMiswiredStackIsRefusedWithTheFix(t *testing.T) {
	for phrase, replacement := range map[string][]string{
		"needs `count: {get_param":             {countLine, "      count: 3\n"},
		"needs `removal_policies":              {"      removal_policies:\n" + policyLine, ""},
		"and no other policy":                  {policyLine, policyLine + "        - resource_list: ['0']\n"},
		"must be a word or a get_param":        {countLine, countLine + "      removal_policies_mode: {if: [x, update, append]}\n"},
		"must be of type comma_delimited_list": {"comma_delimited_list\n    default: []", "json\n    default: []"},
		"size must not be hidden":              {"type: number", "type: number\n    hidden: true"},
		"size must not be immutable":           {"type: number", "type: number\n    immutable: 'True'"},
		"size also feeds":                      {`node, "%index%"`, `{get_param: size}, "%index%"`},
		"remove also feeds":                    {"resources:\n", "conditions:\n  x: {equals: [{get_param: [remove, 0]}, '1']}\nresources:\n"},
		"set resource to one of masters, work": {"resources:\n", mastersGroup},
		"has no OS::Heat::ResourceGroup":       {"ResourceGroup", "AutoScalingGroup"},
	} {
		t.Run(phrase, func(t *testing.T) {
			cloud, driver := driverFor(t, example(t, replacement...), heat.Config{Stack: "k8s"})
			_, observeErr := driver.Observe(t.Context())
			for _, err := range []error{observeErr, driver.Apply(t.Context(), nodegroups.Change{From: 3, Size: 4})} {
				if !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), phrase) {
					t.Errorf("got %v", err)
				}
			}
			if cloud.Updates("k8s") != 0 {
				t.Error("the stack was updated")
			}
		})
	}
}

func TestWrongNamesAndAnonymousMembersArePermanentErrors(t *testing.T) {
	anonymous := example(t, "type: OS::Nova::Server", "type: node.yaml")
	anonymous.NoServerID = true
	empty := anonymous
	empty.Parameters, empty.Files = nil, map[string]string{"node.yaml": "outputs: {ip: {value: {get_attr: [server, first_address]}}}"}
	for phrase, test := range map[string]struct {
		stack  openstacksim.Stack
		config heat.Config
	}{
		`no top-level stack "k8s&name="`:                   {example(t), heat.Config{Stack: "k8s&name="}},
		`named "nodes", only workers`:                      {example(t), heat.Config{Stack: "k8s", Resource: "nodes"}},
		"the template of stack k8s: the members must name": {empty, heat.Config{Stack: "k8s"}},
		"member 0: the members must name":                  {anonymous, heat.Config{Stack: "k8s"}},
	} {
		_, driver := driverFor(t, test.stack, test.config)
		if _, err := driver.Observe(t.Context()); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q in it", err, phrase)
		}
	}
}

func TestRemovedIndicesNeverPushOutALiveMember(t *testing.T) {
	for name, replacement := range map[string][]string{
		"servers as members":          nil,
		"templates as members":        {"type: OS::Nova::Server", "type: node.yaml"},
		"beside another group":        {"resources:\n", mastersGroup},
		"each update replaces a list": {countLine, countLine + "      removal_policies_mode: update\n"},
		"the mode is a parameter": {
			countLine, countLine + "      removal_policies_mode: {get_param: mode}\n",
			"parameters:\n", "parameters:\n  mode: {type: string, default: update}\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, driver := driverFor(t, example(t, replacement...), heat.Config{Stack: "k8s", Resource: "workers"})
				// Each step removes the lowest member or adds one.
				for _, size := range []int{2, 1, 2, 1} {
					observation, err := driver.Observe(t.Context())
					if err != nil {
						t.Fatal(err)
					}
					change := nodegroups.Change{From: len(observation.Members), Size: size}
					if size < change.From {
						change.Delete = observation.Members[:1]
					}
					if err := driver.Apply(t.Context(), change); err != nil {
						t.Fatal(err)
					}
					time.Sleep(time.Minute)
				}
				var story []string
				for _, change := range cloud.History()[3:] {
					story = append(story, map[bool]string{true: "-", false: "+"}[change.Deleted]+change.Server.Key)
				}
				if want := []string{"-0", "-1", "+3", "-2"}; !slices.Equal(story, want) {
					t.Errorf("got %v, want %v", story, want)
				}
			})
		})
	}
}

func TestAnEmptyReplyIsNotAnEmptyStack(t *testing.T) {
	for _, path := range []string{"/stacks$", "/resources$", "/template$", "/stacks/k8s/[^/]+$"} {
		simulator := openstacksim.New(0)
		simulator.AddStack(example(t))
		client, _ := openstacksim.Connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if regexp.MustCompile(path).MatchString(r.URL.Path) {
				fmt.Fprint(w, "{}")
				return
			}
			simulator.ServeHTTP(w, r)
		}))
		if observation, err := heat.New(client, heat.Config{Stack: "k8s"}).Observe(t.Context()); !fault.Is(err, fault.TryLater) {
			t.Errorf("%s: got %+v, %v", path, observation, err)
		}
	}
}
