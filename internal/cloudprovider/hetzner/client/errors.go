package hetznerclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// tokenReadOnly is missing from the SDK, whose constant of that name is "forbidden".
const tokenReadOnly hcloud.ErrorCode = "token_readonly"

var classes = map[hcloud.ErrorCode]fault.Class{
	hcloud.ErrorCodeNotFound:         fault.NotFound,
	"load_balancer_target_not_found": fault.NotFound,

	hcloud.ErrorCodeResourceUnavailable:   fault.OutOfResources,
	hcloud.ErrorCodeResourceLimitExceeded: fault.OutOfResources,
	hcloud.ErrorCodePlacementError:        fault.OutOfResources,
	hcloud.ErrorCodeNoSubnetAvailable:     fault.OutOfResources,
	hcloud.ErrorCodeIPNotAvailable:        fault.OutOfResources,

	hcloud.ErrorCodeConflict:          fault.TryLater,
	hcloud.ErrorCodeLocked:            fault.TryLater,
	hcloud.ErrorCodeRateLimitExceeded: fault.TryLater,
	hcloud.ErrorCodeMaintenance:       fault.TryLater,
	"unavailable":                     fault.TryLater,
}

var advice = map[hcloud.ErrorCode]string{ //nolint:gosec // It mentions tokens and holds none.
	hcloud.ErrorCodeUnauthorized:          "check the API token",
	hcloud.ErrorCodeForbidden:             "check that the API token may write",
	tokenReadOnly:                         "use an API token that may write",
	hcloud.ErrorCodeProtected:             "lift the protection in Hetzner's console",
	hcloud.ErrorCodeResourceLimitExceeded: "ask Hetzner to raise the limit",
}

var errEmptyReply = errors.New("the reply lacks what was asked for; check the endpoint")

// writeError is [ReadError] for a request that changes something.
func writeError(err error, doing string) error {
	return classify(err, doing, fault.OutcomeUnknown)
}

// ReadError classifies the error of a request that is always safe to repeat,
// and says what was being done. Nil stays nil.
func ReadError(err error, doing string) error {
	return classify(err, doing, fault.TryLater)
}

func classify(err error, doing string, otherwise fault.Class) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[unsent](err); ok {
		return fmt.Errorf("%s: %w", doing, e.error)
	}
	if e, ok := errors.AsType[hcloud.Error](err); ok {
		described := fmt.Errorf("%s: %s", doing, describe(e))
		if hcloud.IsError(e, hcloud.ErrorCodeUnauthorized, hcloud.ErrorCodeForbidden, tokenReadOnly) {
			return fault.Denied(string(e.Code), described)
		}
		return fault.Wrap(classOf(e, otherwise), string(e.Code), described)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		otherwise = fault.TryLater
	}
	return fault.Errorf(otherwise, "%s: %w", doing, err)
}

func classOf(e hcloud.Error, otherwise fault.Class) fault.Class {
	if class, ok := classes[e.Code]; ok {
		return class
	}
	// A full placement group has no code of its own.
	if e.Code == hcloud.ErrorCodeServiceError && strings.Contains(strings.ToLower(e.Message), "placement group") {
		return fault.OutOfResources
	}
	if reply := e.Response(); reply != nil && reply.StatusCode < http.StatusInternalServerError {
		return fault.Permanent
	}
	return otherwise
}

// describe leaves out the correlation id, which would make every repeat of a
// warning look new.
func describe(e hcloud.Error) string {
	parts := []string{fmt.Sprintf("%s (%s)", e.Message, e.Code)}
	if details, ok := e.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range details.Fields {
			if field.Name == "user_data" {
				return "Hetzner refuses the user data (invalid_input)" // Its own words might quote it.
			}
			parts = append(parts, field.Name+": "+strings.Join(field.Messages, ", "))
		}
	}
	if e.Code == hcloud.ErrorCodeResourceLimitExceeded && e.Response() != nil {
		// The SDK drops the names of the quotas.
		var body struct {
			Error struct {
				Details struct{ Limits []struct{ Name string } }
			}
		}
		_ = json.NewDecoder(e.Response().Body).Decode(&body)
		for _, limit := range body.Error.Details.Limits {
			parts = append(parts, "quota "+limit.Name)
		}
	}
	if fix, ok := advice[e.Code]; ok {
		parts = append(parts, fix)
	}
	return strings.Join(parts, "; ")
}

// actionError is nil unless the action failed.
func actionError(a *hcloud.Action) error {
	failure, ok := errors.AsType[hcloud.ActionError](a.Error())
	if !ok {
		return nil
	}
	class := fault.TryLater
	if classOf(hcloud.Error{Code: hcloud.ErrorCode(failure.Code), Message: failure.Message}, class) == fault.OutOfResources {
		class = fault.OutOfResources
	}
	return fault.Wrap(class, failure.Code, fmt.Errorf("action %s failed: %s (%s)", a.Command, failure.Message, failure.Code))
}
