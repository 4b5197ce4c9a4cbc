package openstackclient_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

func TestAServerIsGoneOnlyOnNovasOwnWord(t *testing.T) {
	for name, tc := range map[string]struct {
		status        int
		body          string
		gone, doubted bool
	}{
		"running":               {200, `{"server": {"status": "ACTIVE"}}`, false, false},
		"soft-deleted":          {200, `{"server": {"status": "SOFT_DELETED"}}`, false, false},
		"deleted, to an admin":  {200, `{"server": {"status": "DELETED"}}`, true, false},
		"not found":             {404, `{"itemNotFound": {"message": "Instance x could not be found."}}`, true, false},
		"another service's 404": {404, `{"faultstring": "Not Found"}`, false, true},
		"a proxy's 404":         {404, `<html></html>`, false, true},
	} {
		client := clientWith(t, "/compute/", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(tc.status)
			fmt.Fprint(w, tc.body)
		})
		_, gone, err := client.Server(t.Context(), "x")
		if gone != tc.gone || (err != nil) != tc.doubted || tc.doubted && !fault.Is(err, fault.TryLater) {
			t.Errorf("%s: got %t, %v", name, gone, err)
		}
	}
}
