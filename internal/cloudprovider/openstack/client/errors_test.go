package openstackclient_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
)

func TestClassify(t *testing.T) {
	for name, tc := range map[string]struct {
		method string
		status int
		body   string
		class  fault.Class
		text   string
	}{
		"Nova":             {"GET", 404, `{"itemNotFound": {"code": 404, "message": "Instance x could not be found."}}`, fault.NotFound, "Instance x could not be found"},
		"Nova's quota":     {"POST", 403, `{"forbidden": {"code": 403, "message": "Quota exceeded for instances"}}`, fault.OutOfResources, "Quota exceeded for instances"},
		"no Nova path":     {"GET", 404, `{"message": "The resource could not be found.", "code": "404 Not Found", "title": "Not Found"}`, fault.TryLater, "not found, but the reply is not the service's own"},
		"Heat":             {"GET", 404, `{"code": 404, "title": "Not Found", "error": {"type": "EntityNotFound", "traceback": null, "message": "The Stack (x) could not be found."}}`, fault.NotFound, "The Stack (x) could not be found"},
		"Heat's values":    {"PATCH", 400, `{"code": 400, "error": {"type": "StackValidationFailed", "message": "user_data 'hunter2' is invalid"}}`, fault.Permanent, "Heat answered StackValidationFailed"},
		"Magnum":           {"POST", 400, `{"errors": [{"code": "client", "status": 400, "title": "No", "detail": "Resizing a master nodegroup is not supported.", "links": []}]}`, fault.Permanent, "Resizing a master nodegroup is not supported"},
		"Magnum's version": {"GET", 406, `{"errors": [{"title": "No", "description": "Version 1.11 was requested"}]}`, fault.Permanent, "Version 1.11 was requested"},
		"Neutron":          {"PUT", 400, `{"NeutronError": {"type": "RoutesExhausted", "message": "Too many.", "detail": ""}}`, fault.OutOfResources, "Too many"},
		"Neutron's quota":  {"POST", 409, `{"NeutronError": {"type": "OverQuota", "message": "Full"}}`, fault.OutOfResources, "Full"},
		"no Neutron call":  {"PUT", 404, `{"NeutronError": {"type": "HTTPNotFound", "message": "The resource could not be found."}}`, fault.Permanent, "the service does not have this call"},
		"Octavia":          {"DELETE", 409, `{"faultcode": "Client", "faultstring": "Pool x is immutable.", "debuginfo": null}`, fault.TryLater, "Pool x is immutable"},
		"Octavia's policy": {"GET", 403, `{"faultcode": "Client", "faultstring": "Policy does not allow this."}`, fault.Permanent, "Policy does not allow this"},
		"no Octavia pool":  {"GET", 404, `{"code": 404, "title": "Bad Request", "description": "Pool x not found."}`, fault.NotFound, "Pool x not found"},
		"a proxy's 404":    {"GET", 404, `<html>hunter2</html>`, fault.TryLater, "not found, but the reply is not the service's own"},
		"a gateway's 404":  {"GET", 404, `{"error": {"code": 404, "message": "no route"}}`, fault.TryLater, "not found, but the reply is not the service's own"},
		"a failed read":    {"GET", 502, `<html>hunter2</html>`, fault.TryLater, "Bad Gateway"},
		"a failed write":   {"POST", 504, ``, fault.OutcomeUnknown, "Gateway Timeout"},
		"an odd success":   {"POST", 200, `{}`, fault.OutcomeUnknown, "OK"},
		"a traceback":      {"POST", 500, `{"faultstring": "Broken\nTraceback: hunter2"}`, fault.OutcomeUnknown, "Broken"},
		"a long message":   {"GET", 400, `{"faultstring": "x` + strings.Repeat("é", 200) + `"}`, fault.Permanent, "x" + strings.Repeat("é", 119) + "…"},
	} {
		err := openstackclient.Classify(gophercloud.ErrUnexpectedResponseCode{Method: tc.method, Actual: tc.status, Body: []byte(tc.body)})
		for _, err := range []error{err, openstackclient.Classify(err)} {
			if want := fmt.Sprintf("%s (status %d)", tc.text, tc.status); !fault.Is(err, tc.class) || err.Error() != want || openstackclient.Status(err) != tc.status {
				t.Errorf("%s: got %v (%v), want %s (%v)", name, err, fault.ClassOf(err), want, tc.class)
			}
			if fault.IsDenied(err) != (name == "Octavia's policy") {
				t.Errorf("%s: denied is %v", name, fault.IsDenied(err))
			}
		}
	}
}

// clientWith returns a client of a cloud whose service at path is only the given handler.
func clientWith(t *testing.T, path string, service http.HandlerFunc) *openstackclient.Client {
	mux := http.NewServeMux()
	mux.Handle("/", openstacksim.New(0))
	mux.Handle(path, service)
	client, _ := openstacksim.Connect(t, mux)
	return client
}

// behind returns a client of a Neutron that is only the given handler.
func behind(t *testing.T, neutron http.HandlerFunc) *gophercloud.ServiceClient {
	service, err := clientWith(t, "/network/", neutron).Network(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return service
}

func TestOnlyReadsAreRedirectedAndOnlyWithinTheOrigin(t *testing.T) {
	neutron := behind(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/near"):
			http.Redirect(w, r, "here", http.StatusFound)
		case strings.HasSuffix(r.URL.Path, "/far"):
			http.Redirect(w, r, "http://127.0.0.1:2/network/v2.0/here", http.StatusFound)
		default:
			fmt.Fprint(w, `{"port": "reached"}`)
		}
	})
	if got, err := openstackclient.Get[string](t.Context(), neutron, "port", "near"); got != "reached" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := openstackclient.Get[string](t.Context(), neutron, "port", "far")
	wantError(t, err, fault.Permanent, "another origin")
	_, err = neutron.Patch(t.Context(), neutron.ServiceURL("near"), struct{}{}, nil, nil) //nolint:bodyclose // The SDK closes it.
	wantError(t, openstackclient.Classify(err), fault.Permanent, "a PATCH was redirected")
}

func TestAListIsWholeOrAnError(t *testing.T) {
	for _, body := range []string{
		``, `<html></html>`, `{}`, `{"ports": null}`, `{"ports": 3}`, `{"ports": [1, `,
		`{"ports": [1], "ports_links": [{"rel": "next", "href": "/?marker=again"}]}`,
		`{"ports": [1], "ports_links": [{"rel": "next", "href": "/"}]}`,
	} {
		neutron := behind(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		if got, err := openstackclient.List[int](t.Context(), neutron, nil, "ports"); got != nil || !fault.Is(err, fault.TryLater) {
			t.Errorf("%s: got %v, %v", body, got, err)
		}
	}
}

func TestLaterPagesKeepTheHostAndTheFilter(t *testing.T) {
	neutron := behind(t, func(w http.ResponseWriter, r *http.Request) {
		links := `[{"rel": "next", "href": "http://127.0.0.1:2/ports?marker=m"}]`
		if r.URL.Query().Has("marker") {
			links = `[]`
		}
		fmt.Fprintf(w, `{"ports": [%q], "ports_links": %s}`, r.Host+" "+r.URL.RawQuery, links)
	})
	got, err := openstackclient.List[string](t.Context(), neutron, url.Values{"name": {"a&b"}}, "ports")
	if want := "127.0.0.1:1 name=a%26b, 127.0.0.1:1 marker=m&name=a%26b"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
}
