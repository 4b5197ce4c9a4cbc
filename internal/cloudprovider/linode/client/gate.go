package linodeclient

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

// gate is the transport under linodego. It lets only a successful JSON reply
// through, since linodego takes a proxy's web page, or a failure with no
// reasons in it, for a successful and empty answer.
type gate struct {
	token         func() (string, error)
	next          http.RoundTripper
	lists, others allowance
}

func (g *gate) allowance(query url.Values) *allowance {
	if query.Has("page") {
		return &g.lists
	}
	return &g.others
}

func (g *gate) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := g.exchange(request)
	return reply, note(request.Context(), err)
}

func (g *gate) exchange(request *http.Request) (*http.Response, error) {
	token, err := g.token()
	if err != nil {
		return nil, fault.Errorf(fault.TryLater, "token: %w", err)
	}
	if err := precondition.Check(request); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	unsure := fault.OutcomeUnknown
	if request.Method == http.MethodGet {
		unsure = fault.TryLater
	}

	reply, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, fault.Wrap(unsure, "", err)
	}
	g.allowance(request.URL.Query()).update(reply)
	kind, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	if reply.StatusCode/100 == 2 && kind == "application/json" {
		return reply, nil
	}
	defer reply.Body.Close()
	return nil, refusal(reply, unsure)
}

// The API has no error codes, so a shortage is known only by its wording.
var (
	accountLimit = regexp.MustCompile(`(?i)account limit|limit for the number of|exceed.*limit`)
	soldOut      = regexp.MustCompile(`(?i)not currently available|sold out|(no|insufficient) capacity`)
	busy         = regexp.MustCompile(`(?i)\bbusy\b|try again`)
)

const maxErrorBody = 8 << 10

// refusal classifies a reply that is not a success. unsure is the class for
// one that doesn't tell whether the request was acted on.
func refusal(reply *http.Response, unsure fault.Class) error {
	status, code := reply.StatusCode, strconv.Itoa(reply.StatusCode)
	var reasons linodego.APIError
	if json.NewDecoder(io.LimitReader(reply.Body, maxErrorBody)).Decode(&reasons) != nil || len(reasons.Errors) == 0 {
		// In particular, a proxy's 404 doesn't mean that anything is gone.
		if status == http.StatusTooManyRequests {
			unsure = fault.TryLater
		}
		return fault.Wrap(unsure, code, fmt.Errorf("status %d, in a reply that is not the Linode API's", status))
	}

	err := fmt.Errorf("%w (%d)", reasons, status)
	switch reason := reasons.Error(); {
	case status == http.StatusNotFound:
		return fault.Wrap(fault.NotFound, code, err)
	case status == http.StatusTooManyRequests, reply.Header.Get("X-Maintenance-Mode") != "":
		return fault.Wrap(fault.TryLater, code, err)
	case status == http.StatusRequestTimeout, status/100 != 4:
		return fault.Wrap(unsure, code, err)
	case accountLimit.MatchString(reason):
		return fault.Wrap(fault.OutOfResources, "account_limit", err)
	case soldOut.MatchString(reason):
		return fault.Wrap(fault.OutOfResources, "sold_out", err)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.Denied(code, fmt.Errorf("%w: check the token, its expiry and its scopes", err))
	case status == http.StatusConflict, busy.MatchString(reason):
		return fault.Wrap(fault.TryLater, code, err)
	}
	return fault.Wrap(fault.Permanent, code, err)
}
