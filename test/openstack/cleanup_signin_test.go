package openstack_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	settings "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/secret"
)

func (c *testCloud) open(t *testing.T, s *settings.Settings, variables map[string]string) *cloudprovider.Account {
	t.Helper()
	env := c.Env()
	env.Getenv = func(name string) string { return variables[name] }
	check(t, s.Validate())
	return must(s.Open(env))(t)
}

func TestSignInByEachMeansPassesTheDoctor(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		id, credentialSecret := c.createCredential(t)
		session := must(c.Client.Session(t.Context()))(t)
		cloudsYAML := writeFile(t, fmt.Sprintf(`clouds:
  lab:
    auth_type: v3applicationcredential
    interface: internal
    auth: {auth_url: %q, application_credential_id: %q, application_credential_secret: %q}`, c.authURL, id, credentialSecret))
		for name, tc := range map[string]struct {
			settings *settings.Settings
			env      map[string]string
			method   openstackclient.Method
		}{
			"Magnum's cloud-config": {settings: c.Settings(t), method: openstackclient.ByTrust},
			"the controller manager's cloud-config": {method: openstackclient.ByApplicationCredential, settings: &settings.Settings{CloudConfig: writeFile(t, fmt.Sprintf(
				"[Global]\nauth-url=%s\napplication-credential-id=%s\napplication-credential-secret=%q\ntenant-name=demo\n[Networking]\nipv6-support-disabled=true", c.authURL, id, credentialSecret))}},
			"clouds.yaml": {settings: &settings.Settings{Cloud: "lab", CloudsFile: cloudsYAML}, method: openstackclient.ByApplicationCredential},
			"OS_CLOUD":    {settings: &settings.Settings{}, env: map[string]string{"OS_CLOUD": "lab", "OS_CLIENT_CONFIG_FILE": cloudsYAML}, method: openstackclient.ByApplicationCredential},
			"an openrc file, with names and ids": {settings: &settings.Settings{}, method: openstackclient.ByPassword, env: map[string]string{
				"OS_AUTH_URL": strings.TrimSuffix(c.authURL, "/v3"), "OS_USERNAME": "demo", "OS_PASSWORD": c.password, "OS_USER_DOMAIN_NAME": "Default",
				"OS_PROJECT_NAME": "demo", "OS_PROJECT_ID": session.Project.ID, "OS_PROJECT_DOMAIN_ID": "default", "OS_REGION_NAME": "RegionOne",
			}},
			"auth": {method: openstackclient.ByPassword, settings: &settings.Settings{Auth: &settings.Auth{
				URL: c.authURL, UserID: session.User.ID, Password: secret.Ref{File: writeFile(t, c.password)}, ProjectName: "demo",
			}}},
		} {
			findings := c.open(t, tc.settings, tc.env).Check(t.Context())
			if !strings.HasSuffix(findings[0].Message, "by "+string(tc.method)) {
				t.Errorf("%s: %+v", name, findings[0])
			}
			for _, f := range findings {
				if f.Severity == cloudprovider.Failure {
					t.Errorf("%s: %+v", name, f)
				}
			}
		}
	})
}

func TestSignInWithWrongCredentialsIsDeniedAndNoServerLooksGone(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		for _, wrong := range []string{"password=hunter2", "trust-id=00000000000000000000000000000000", "application-credential-id=none\napplication-credential-secret=hunter2"} {
			opened := c.open(t, &settings.Settings{CloudConfig: writeFile(t, c.trust+wrong)}, nil)
			gone, err := opened.Cloud.Machines.Gone(t.Context(), "00000000-0000-0000-0000-000000000000")
			if gone || !fault.IsDenied(err) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, %v", wrong, gone, err)
			}
		}
	})
}

func TestSignInIsRepeatedWhenTheTokenIsRevoked(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		nova := must(c.Client.Compute(t.Context()))(t)
		revoked := nova.Token()
		if c.Sim != nil {
			c.Sim.RevokeTokens()
		} else {
			request := must(http.NewRequestWithContext(t.Context(), http.MethodDelete, c.authURL+"/auth/tokens", nil))(t)
			request.Header = http.Header{"X-Auth-Token": {revoked}, "X-Subject-Token": {revoked}}
			check(t, must(c.transport.RoundTrip(request))(t).Body.Close()) //nolint:bodyclose // Closed here.
		}
		if len(c.servers(t, "")) == 0 || nova.Token() == revoked {
			t.Error("no servers were listed with a new token")
		}
	})
}
