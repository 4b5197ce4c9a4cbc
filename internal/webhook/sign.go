package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const minKeySize = 24

// keys are the signing keys. There are several while one replaces another.
type keys [][]byte

// parseKeys reads keys that white space separates.
func parseKeys(secret string) (keys, error) {
	var parsed keys
	for field := range strings.FieldsSeq(secret) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(field, "whsec_"))
		if err != nil {
			return nil, errors.New("the key is not base64; make one with `openssl rand -base64 32`")
		}
		if len(key) < minKeySize {
			return nil, fmt.Errorf("the key has %d bytes and needs %d; make one, on one line, with `openssl rand -base64 32`", len(key), minKeySize)
		}
		parsed = append(parsed, key)
	}
	return parsed, nil
}

// sign sets the three headers of the Standard Webhooks specification.
func (k keys) sign(header http.Header, id string, at time.Time, body []byte) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	signatures := make([]string, len(k))
	for i, key := range k {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", strings.Join(signatures, " "))
}
