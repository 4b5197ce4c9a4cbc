package cloudprovider

import (
	"errors"
	"fmt"
)

// Under puts a setting's key in front of each error, and of each part of a
// joined one. It returns nil if there is none.
func Under(key string, errs ...error) error {
	var keyed []error
	for _, err := range errs {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			keyed = append(keyed, Under(key, joined.Unwrap()...))
		} else if err != nil {
			keyed = append(keyed, fmt.Errorf("%s: %w", key, err))
		}
	}
	return errors.Join(keyed...)
}
