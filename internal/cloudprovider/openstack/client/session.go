package openstackclient

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

// Session is what Keystone said at the last sign-in.
type Session struct {
	Method        Method
	User, Project Ref
	Roles         []string

	catalog []tokens.CatalogEntry
	renewAt time.Time
}

// refusal remembers credentials that Keystone turned down. Trying them on
// every request would lock the user out, and the controller manager with it.
type refusal struct {
	credentials Credentials
	err         error
	until       time.Time
}

const (
	refusalMemory = time.Minute
	// renewAhead keeps a token from expiring inside a service, which passes it on to
	// others for as long as it works on a request. A short token is renewed in its
	// last fifth instead, or it would be renewed for every request.
	renewAhead = 5 * time.Minute
	// renewAgain is the pause after a renewal that failed.
	renewAgain = 30 * time.Second
)

// Session signs in unless the client already has, and renews a token near its end.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	session := c.session.Load()
	switch {
	case session == nil:
		// Callers that arrive together share one sign-in.
		if err := c.provider.Reauthenticate(ctx, ""); err != nil {
			return nil, notSent(err)
		}
	case !session.renewAt.IsZero() && time.Now().After(session.renewAt):
		postponed := *session
		postponed.renewAt = time.Now().Add(renewAgain)
		if c.session.CompareAndSwap(session, &postponed) {
			// After a failure the old token serves on, until a 401 forces a sign-in.
			_ = c.provider.Reauthenticate(ctx, "")
		}
	}
	return c.session.Load(), nil
}

// renewalTime goes by the token's lifetime and not its end, because Keystone's clock
// may differ from ours. It is zero if the reply gives none.
func renewalTime(issued, expires time.Time) time.Time {
	if issued.IsZero() || expires.IsZero() {
		return time.Time{}
	}
	lifetime := expires.Sub(issued)
	return time.Now().Add(lifetime - min(renewAhead, lifetime/5))
}

// signInOnceMore follows a 401 to a token that the SDK has just renewed. That token can
// be revoked too, and a refusal would fail the work for good. Any other error stands.
func (c *Client) signInOnceMore(ctx context.Context, _, _ string, _ *gophercloud.RequestOpts, err error, failures uint) error {
	const tries = 2
	if failures > tries || !gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
		return err
	}
	if err := c.provider.Reauthenticate(ctx, c.provider.Token()); err != nil {
		return notSent(err)
	}
	return nil
}

func (c *Client) signIn(ctx context.Context) error {
	credentials, err := c.config.Credentials()
	if err == nil {
		err = credentials.Validate()
	}
	if err != nil {
		return fault.Denied("", fmt.Errorf("reading the OpenStack credentials: %w", err))
	}
	if r := c.refusal.Load(); r != nil && r.credentials == credentials && time.Now().Before(r.until) {
		return r.err
	}
	c.passwords.current.Store(&credentials)
	// Other callers share this sign-in, so one's precondition must not stop it.
	result := tokens.Create(precondition.Unless(ctx, nil), c.keystone, credentials.options())
	session, err := sessionOf(result, credentials.method())
	if err != nil {
		err = signInError(err, credentials.method())
		if fault.Is(err, fault.Permanent) {
			c.refusal.Store(&refusal{credentials, err, time.Now().Add(refusalMemory)})
		}
		return err
	}
	if err := c.provider.SetTokenAndAuthResult(result); err != nil {
		return notSent(err)
	}
	c.session.Store(session)
	return nil
}

func sessionOf(result tokens.CreateResult, method Method) (*Session, error) {
	var token struct {
		User, Project Ref
		Roles         []Ref
		Catalog       []tokens.CatalogEntry
		Issued        time.Time `json:"issued_at"`
		Expires       time.Time `json:"expires_at"`
	}
	if err := result.ExtractInto(&token); err != nil {
		return nil, err
	}
	if token.Project.ID == "" || len(token.Catalog) == 0 {
		return nil, fault.Errorf(fault.Permanent, "the reply has no project or no catalog; check that the auth URL is Keystone's")
	}
	session := &Session{Method: method, User: token.User, Project: token.Project, catalog: token.Catalog}
	session.renewAt = renewalTime(token.Issued, token.Expires)
	for _, role := range token.Roles {
		session.Roles = append(session.Roles, role.Name)
	}
	return session, nil
}

// signInError leaves out Keystone's own words, which can quote the request. It
// is never of class NotFound: a deleted trust must not read as a deleted server.
func signInError(err error, method Method) error {
	err = Classify(err)
	status := Status(err)
	busy := fault.Is(err, fault.TryLater) && status != http.StatusNotFound
	switch {
	case status == 0:
		return notSent(fmt.Errorf("signing in to Keystone: %w", err))
	case status >= http.StatusInternalServerError || busy:
		return fault.Errorf(fault.TryLater, "signing in to Keystone: status %d", status)
	default:
		return fault.Denied("", fmt.Errorf("the sign-in failed: Keystone refused the %s with status %d; check %s", method, status, suspects(method)))
	}
}

func suspects(method Method) string {
	switch method {
	case ByTrust:
		return "the auth URL, the trustee's id and password, and that the trust and its trustor still exist"
	case ByApplicationCredential:
		return "the auth URL, the credential's id and secret, and that it has not expired"
	}
	return "the auth URL, the user, its domain and password, and that it has a role in the project"
}

// notSent classifies a failure to sign in, which says nothing about the
// caller's own request.
func notSent(err error) error {
	if fault.ClassOf(err) == fault.Permanent {
		return fault.Denied("", err)
	}
	return fault.Wrap(fault.TryLater, "", err)
}
