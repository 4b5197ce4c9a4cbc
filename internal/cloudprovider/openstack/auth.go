package openstack

import (
	"errors"
	"fmt"

	"github.com/tidyscale/tidyscale/internal/secret"
)

// Auth is a password, a trust or an application credential.
type Auth struct {
	URL               string     `yaml:"url" required:"true" doc:"Keystone's address."`
	UserID            string     `yaml:"userID,omitempty" doc:"The user's id; with a trust, the trustee's."`
	Username          string     `yaml:"username,omitempty" doc:"The user's name, in place of its id."`
	UserDomainID      string     `yaml:"userDomainID,omitempty" doc:"Id of the user's domain: that of the project, or else default."`
	UserDomainName    string     `yaml:"userDomainName,omitempty" doc:"Name of the user's domain, in place of its id."`
	Password          secret.Ref `yaml:"password,omitempty" doc:"The user's password."`
	ProjectID         string     `yaml:"projectID,omitempty" doc:"The project's id. Only a password needs a project."`
	ProjectName       string     `yaml:"projectName,omitempty" doc:"The project's name, in place of its id."`
	ProjectDomainID   string     `yaml:"projectDomainID,omitempty" doc:"Id of the project's domain: that of the user, or else default."`
	ProjectDomainName string     `yaml:"projectDomainName,omitempty" doc:"Name of the project's domain, in place of its id."`
	TrustID           string     `yaml:"trustID,omitempty" doc:"Id of a trust, in place of a project."`

	ApplicationCredentialID     string     `yaml:"applicationCredentialID,omitempty" doc:"Id of an application credential, in place of a user and password."`
	ApplicationCredentialName   string     `yaml:"applicationCredentialName,omitempty" doc:"Its name, in place of its id. That needs the user too."`
	ApplicationCredentialSecret secret.Ref `yaml:"applicationCredentialSecret,omitempty" doc:"Its secret."`
}

func (a *Auth) validate() error {
	// A stand-in for each secret, so that nothing is read.
	given, err := a.profile(func(secret secret.Ref) (string, error) { return "given", secret.Validate() })
	if err != nil {
		return err
	}
	return errors.Join(needed("url", a.URL), given.credentials().Validate())
}

func (a *Auth) profile(read func(secret.Ref) (string, error)) (p profile, err error) {
	p.login = login{
		AuthURL: a.URL, UserID: a.UserID, Username: a.Username, UserDomainID: a.UserDomainID, UserDomainName: a.UserDomainName,
		ProjectID: a.ProjectID, ProjectName: a.ProjectName, ProjectDomainID: a.ProjectDomainID, ProjectDomainName: a.ProjectDomainName,
		TrustID: a.TrustID, ApplicationCredentialID: a.ApplicationCredentialID, ApplicationCredentialName: a.ApplicationCredentialName,
	}
	if !a.Password.IsZero() {
		p.Password, err = read(a.Password)
		if err != nil {
			return profile{}, fmt.Errorf("password: %w", err)
		}
	}
	if !a.ApplicationCredentialSecret.IsZero() {
		p.ApplicationCredentialSecret, err = read(a.ApplicationCredentialSecret)
		if err != nil {
			return profile{}, fmt.Errorf("applicationCredentialSecret: %w", err)
		}
	}
	return p, nil
}
