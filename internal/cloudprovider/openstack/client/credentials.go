package openstackclient

import (
	"errors"

	"github.com/gophercloud/gophercloud/v2"
)

// Credentials is everything that an operator's file may say about signing in.
// Such files often say more than Keystone accepts in one request: an id wins
// over a name, and an application credential over a password.
type Credentials struct {
	User, UserDomain       Ref
	Password               string
	Project, ProjectDomain Ref
	TrustID                string

	ApplicationCredential       Ref
	ApplicationCredentialSecret string
}

// Ref names something in Keystone.
type Ref struct{ ID, Name string }

// Method is a way of signing in.
type Method string

// The ways of signing in.
const (
	ByPassword              Method = "password"
	ByTrust                 Method = "trust"
	ByApplicationCredential Method = "application credential"
)

// Validate reports what is missing for a sign-in.
func (c Credentials) Validate() error {
	byApplication := c.method() == ByApplicationCredential
	switch {
	case byApplication && c.ApplicationCredentialSecret == "":
		return errors.New("the application credential has no secret")
	case byApplication && c.ApplicationCredential.ID != "":
		return nil
	case byApplication && c.User == Ref{}:
		return errors.New("an application credential given by name needs its user too")
	case byApplication:
		return nil
	case c.User == Ref{} || c.Password == "":
		return errors.New("give a user and a password, or an application credential")
	case c.TrustID == "" && c.Project == Ref{}:
		return errors.New("a password needs a project or a trust")
	}
	return nil
}

func (c Credentials) method() Method {
	switch {
	case c.ApplicationCredential != Ref{}:
		return ByApplicationCredential
	case c.TrustID != "":
		return ByTrust
	}
	return ByPassword
}

func (c Credentials) options() *gophercloud.AuthOptions {
	options := &gophercloud.AuthOptions{UserID: c.User.ID, Scope: &gophercloud.AuthScope{}}
	if c.User.ID == "" {
		domain := firstDomain(c.UserDomain, c.ProjectDomain)
		options.Username, options.DomainID, options.DomainName = c.User.Name, domain.ID, domain.Name
	}
	if c.method() == ByApplicationCredential {
		options.ApplicationCredentialID = c.ApplicationCredential.ID
		options.ApplicationCredentialName = c.ApplicationCredential.Name
		options.ApplicationCredentialSecret = c.ApplicationCredentialSecret
		return options
	}
	options.Password = c.Password
	switch {
	case c.TrustID != "":
		options.Scope.TrustID = c.TrustID
	case c.Project.ID != "":
		options.Scope.ProjectID = c.Project.ID
	default:
		domain := firstDomain(c.ProjectDomain, c.UserDomain)
		options.Scope = &gophercloud.AuthScope{ProjectName: c.Project.Name, DomainID: domain.ID, DomainName: domain.Name}
	}
	return options
}

func firstDomain(domains ...Ref) Ref {
	for _, domain := range domains {
		if domain.ID != "" {
			return Ref{ID: domain.ID}
		}
		if domain.Name != "" {
			return domain
		}
	}
	return Ref{ID: "default"}
}
