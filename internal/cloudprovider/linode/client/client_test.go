package linodeclient_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func connect(t *testing.T, cloud http.Handler) (*linodeclient.Client, *sim.Wire) {
	t.Helper()
	wire := sim.NewTestWire(t, cloud)
	client, err := linodeclient.New(linodeclient.Config{Endpoint: sim.URL + "/v4", Token: func() (string, error) { return linodesim.Token, nil }, Transport: wire})
	if err != nil {
		t.Fatal(err)
	}
	return client, wire
}

func TestRepliesAreClassifiedAndNeverRetried(t *testing.T) {
	const json, html = "application/json", "text/html"
	reason := func(text string) string { return `{"errors":[{"reason":"` + text + `"}]}` }
	for name, c := range map[string]struct {
		status      int
		kind, body  string
		read, write fault.Class
	}{
		"not found":            {404, json, reason("Not found"), fault.NotFound, fault.NotFound},
		"a proxy's not found":  {404, html, "<p>private</p>", fault.TryLater, fault.OutcomeUnknown},
		"a proxy's login page": {200, html, "<p>private</p>", fault.TryLater, fault.OutcomeUnknown},
		"a redirect":           {307, html, "", fault.TryLater, fault.OutcomeUnknown},
		"a failure, no reason": {500, json, `{"errors":[]}`, fault.TryLater, fault.OutcomeUnknown},
		"a reply cut short":    {200, json, `{"id": 1, "cou`, fault.TryLater, fault.OutcomeUnknown},
		"unavailable":          {503, json, reason("Service unavailable"), fault.TryLater, fault.OutcomeUnknown},
		"a time-out":           {408, json, reason("Please try again"), fault.TryLater, fault.OutcomeUnknown},
		"the rate limit":       {429, json, reason("Too Many Requests"), fault.TryLater, fault.TryLater},
		"busy":                 {400, json, reason("Linode busy."), fault.TryLater, fault.TryLater},
		"the account's limit":  {400, json, reason("Account Limit reached. Please open a support ticket."), fault.OutOfResources, fault.OutOfResources},
		"a sold-out plan":      {403, json, reason("The Linode plan you chose is not currently available in the selected region."), fault.OutOfResources, fault.OutOfResources},
		"a bad token":          {401, json, reason("Invalid Token"), fault.Permanent, fault.Permanent},
		"a bad request":        {400, json, reason("Must be 1-100"), fault.Permanent, fault.Permanent},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, wire := connect(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", c.kind)
					w.Header().Set("Location", sim.URL+"/elsewhere")
					w.WriteHeader(c.status)
					_, _ = io.WriteString(w, c.body)
				}))
				_, readErr := client.Pool(t.Context(), 1, 2)
				writeErr := client.GrowPool(t.Context(), 1, 2, 3)
				if !fault.Is(readErr, c.read) || !fault.Is(writeErr, c.write) {
					t.Fatalf("read: %v (%s); write: %v (%s)", readErr, fault.ClassOf(readErr), writeErr, fault.ClassOf(writeErr))
				}
				if len(wire.Requests()) != 2 || strings.Contains(readErr.Error(), "private") {
					t.Errorf("%d requests, and the error %q", len(wire.Requests()), readErr)
				}
			})
		})
	}
}

func TestAWriteThatHangsEndsWithAnUnknownOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wire := connect(t, linodesim.New(0, linodesim.Options{}))
		wire.SetLatency(time.Hour)
		start := time.Now()
		if err := client.DeletePool(t.Context(), 1, 2); !fault.Is(err, fault.OutcomeUnknown) || time.Since(start) > time.Minute {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestAListThatShrinksBetweenPagesIsAnError(t *testing.T) {
	cloud := linodesim.New(0, linodesim.Options{})
	first := cloud.AddLinode(linodesim.Linode{})
	for range 510 {
		cloud.AddLinode(linodesim.Linode{})
	}
	client, wire := connect(t, cloud)
	wire.Meddle(func(r *http.Request) (mishap sim.Mishap) {
		if r.FormValue("page") == "1" {
			mishap.Then = func() { cloud.DeleteLinode(first.ID) }
		}
		return mishap
	})
	if _, err := client.Instances(t.Context()); !fault.Is(err, fault.TryLater) {
		t.Errorf("got %v, although one Linode slipped between the pages", err)
	}
	wire.Meddle(nil)
	if all, err := client.Instances(t.Context()); err != nil || len(all) != 510 {
		t.Errorf("read %d of 510: %v", len(all), err)
	}
}

func TestEachPriorityLeavesPartOfTheRateLimit(t *testing.T) {
	for priority, want := range map[budget.Priority]int{budget.Background: 60, budget.Normal: 110, budget.Urgent: 140} {
		synctest.Test(t, func(t *testing.T) {
			cloud := linodesim.New(0, linodesim.Options{})
			client, wire := connect(t, cloud)
			cloud.SpendLists(40)
			start := time.Now()
			for range 200 {
				if _, err := client.Balancers(budget.With(t.Context(), priority)); err != nil {
					t.Fatal(err)
				}
			}
			if got := slices.IndexFunc(wire.Requests(), func(r sim.Request) bool { return r.At.After(start) }); got != want {
				t.Errorf("priority %d: %d lists in the first minute, want %d", priority, got, want)
			}
		})
	}
}

func TestAfterA429ListsWaitAndOtherRequestsGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := linodesim.New(0, linodesim.Options{})
		client, wire := connect(t, cloud)
		cloud.SpendLists(200)
		time.Sleep(20 * time.Second)
		start := time.Now()
		hurried, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		for range 2 {
			if _, err := client.Balancers(hurried); !fault.Is(err, fault.TryLater) || len(wire.Requests()) != 1 {
				t.Errorf("after %d requests: %v", len(wire.Requests()), err)
			}
		}
		if _, err := client.Cluster(hurried, linodesim.ClusterID); err != nil {
			t.Error(err)
		}
		if _, err := client.Balancers(t.Context()); err != nil || time.Since(start) != 40*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

// linodego reads LINODE_DEBUG as the process starts, so this needs its own.
func TestTheSDKsVariablesChangeNothing(t *testing.T) {
	if os.Getenv("LINODE_PROFILE") != t.Name() {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "LINODE_PROFILE="+t.Name(), "LINODE_DEBUG=1", "LINODE_TOKEN=other",
			"LINODE_URL=http://127.0.0.1:2/other", "LINODE_API_VERSION=v9", "LINODE_CA="+t.TempDir()+"/missing.pem")
		output, err := child.CombinedOutput()
		if err != nil || strings.Contains(string(output), linodesim.Token) || strings.Contains(string(output), "/lke/") {
			t.Errorf("%v:\n%s", err, output)
		}
		return
	}
	client, wire := connect(t, linodesim.New(0, linodesim.Options{}))
	wire.Meddle(func(r *http.Request) sim.Mishap {
		if !strings.HasPrefix(sim.URL+r.RequestURI, "http://"+r.Host+"/v4/") {
			t.Errorf("a request went to %s%s", r.Host, r.RequestURI)
		}
		return sim.Mishap{}
	})
	if _, err := client.Cluster(t.Context(), linodesim.ClusterID); err != nil {
		t.Error(err)
	}
}

func TestAnUnparsableLinodeURLIsAnErrorAndNoPanic(t *testing.T) {
	t.Setenv("LINODE_URL", "127.0.0.1:2")
	if _, err := linodeclient.New(linodeclient.Config{Endpoint: sim.URL + "/v4"}); err == nil || !strings.Contains(err.Error(), "LINODE_URL") {
		t.Errorf("got %v", err)
	}
}

func TestProviderIDs(t *testing.T) {
	for providerID, want := range map[string]string{
		"linode://123": "123", "linode://0123": "123",
		"linode://0": "", "linode://": "", "linode://-1": "", "linode://12/3": "", "123": "", "hcloud://123": "",
	} {
		if got, ok := linodeclient.Naming.Parse(providerID); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %t", providerID, got, ok)
		}
	}
}

func TestAWriteCanBeWithdrawnWhileItWaitsForTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wire := connect(t, linodesim.New(0, linodesim.Options{}))
		wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusTooManyRequests} })
		_, _ = client.Cluster(t.Context(), linodesim.ClusterID)
		start := time.Now()
		ctx := precondition.Unless(t.Context(), func() (bool, error) { return time.Since(start) > time.Second, nil })
		if err := client.DeleteBackend(ctx, linodeclient.Port{Balancer: 1, Config: 2}, 3); !errors.Is(err, precondition.ErrWithdrawn) || len(wire.Requests()) != 1 {
			t.Errorf("after %d requests: %v", len(wire.Requests()), err)
		}
	})
}
