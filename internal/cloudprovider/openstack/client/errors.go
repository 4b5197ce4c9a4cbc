package openstackclient

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// replyError stands in for the SDK's error, whose text is the whole body.
type replyError struct {
	status  int
	message string
}

func (e *replyError) Error() string { return fmt.Sprintf("%s (status %d)", e.message, e.status) }

// Status returns the HTTP status behind a classified error, or zero.
func Status(err error) int {
	if reply, ok := errors.AsType[*replyError](err); ok {
		return reply.status
	}
	return 0
}

// Classify gives an error of the SDK its class, the service's own code and a
// short message. It returns nil and classified errors as they are.
func Classify(err error) error {
	if err == nil || fault.ClassOf(err) != fault.OutcomeUnknown {
		return err
	}
	if failed, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return notSent(failed.ErrReauth)
	}
	if again, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		return Classify(again.ErrOriginal)
	}
	if reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return classifyReply(reply)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Errorf(fault.Permanent, "%w; if the cloud has a private CA, set its CA file", err)
	}
	dial, _ := errors.AsType[*net.OpError](err)
	request, _ := errors.AsType[*url.Error](err)
	neverConnected := dial != nil && dial.Op == "dial"
	onlyRead := request != nil && strings.EqualFold(request.Op, http.MethodGet)
	if neverConnected || onlyRead {
		return fault.Wrap(fault.TryLater, "", err)
	}
	return fault.Wrap(fault.OutcomeUnknown, fault.Code(err), err)
}

func classifyReply(reply gophercloud.ErrUnexpectedResponseCode) error {
	code, message := explain(reply.Actual, reply.Body)
	status, class := reply.Actual, fault.Permanent
	switch {
	case status == http.StatusNotFound && message == "":
		// A proxy with no backend says 404 too, of things that exist.
		class, message = fault.TryLater, "not found, but the reply is not the service's own"
	case status == http.StatusNotFound && code == "HTTPNotFound":
		message = "the service does not have this call"
	case status == http.StatusNotFound:
		class = fault.NotFound
	case status >= 400 && status < 500 && exhausted(code, message):
		class = fault.OutOfResources
	case status == http.StatusConflict, status == http.StatusPreconditionFailed,
		status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		class = fault.TryLater
	case status >= 400 && status < 500:
	case reply.Method == http.MethodGet:
		class = fault.TryLater
	default:
		class = fault.OutcomeUnknown
	}
	err := &replyError{status, cmp.Or(shorten(message), http.StatusText(status))}
	if class == fault.Permanent && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		return fault.Denied(code, err)
	}
	return fault.Wrap(class, code, err)
}

func exhausted(code, message string) bool {
	message = strings.ToLower(message)
	byCode := code == "OverQuota" || strings.HasSuffix(code, "Exhausted")
	byMessage := strings.Contains(message, "quota exceeded") || strings.Contains(message, "quota has been met")
	return byCode || byMessage
}

// explain finds the code and the sentence in each service's shape of error.
func explain(status int, body []byte) (code, message string) {
	type detail struct{ Type, Message string }
	var shapes struct {
		Error        detail // Keystone, Heat
		NeutronError detail
		Errors       []struct{ Title, Detail, Description string } // Magnum
		Faultstring  string                                        // Octavia
		Description  string                                        // Octavia, when the parent in the path is missing
	}
	// A field of another type is skipped, and the rest is still filled in.
	_ = json.Unmarshal(body, &shapes)
	if shapes.Error.Message != "" && shapes.Error.Type == "" && status == http.StatusNotFound {
		// Gateways use this shape too. Heat's has a type.
		return "", ""
	}
	if heat := shapes.Error; heat.Type != "" && status != http.StatusNotFound && status != http.StatusConflict {
		// Its other messages can quote a stack's parameters, user data among them.
		return heat.Type, "Heat answered " + heat.Type
	}
	if found := cmp.Or(shapes.NeutronError, shapes.Error); found.Message != "" {
		return found.Type, found.Message
	}
	if len(shapes.Errors) > 0 {
		first := shapes.Errors[0]
		return "", cmp.Or(first.Detail, first.Description, first.Title)
	}
	// Nova's only key is the code.
	var nova map[string]detail
	if json.Unmarshal(body, &nova) == nil && len(nova) == 1 {
		for code, found := range nova {
			return code, found.Message
		}
	}
	return "", cmp.Or(shapes.Faultstring, shapes.Description)
}

const longestMessage = 240

// shorten keeps the first line: tracebacks and quoted templates come after it.
func shorten(message string) string {
	message, _, _ = strings.Cut(strings.TrimSpace(message), "\n")
	if len(message) > longestMessage {
		return strings.ToValidUTF8(message[:longestMessage], "") + "…"
	}
	return strings.TrimSuffix(message, ".")
}
