package hetzner

import (
	"errors"

	"github.com/tidyscale/tidyscale/internal/account"
)

// Open implements [account.Settings].
func (s *Settings) Open(account.Env) (*account.Account, error) {
	return nil, errors.New("the Hetzner driver is not built yet")
}
