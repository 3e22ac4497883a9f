package whatsapp

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

func TestOnlyASignedAndStoredMessageIsAcknowledged(t *testing.T) {
	const body = `{"entry": [{"changes": [{"value": {"metadata": {"phone_number_id": "2"},
		"messages": [{"id": "m", "from": "49", "text": {"body": "hi"}}]}}]}]}`
	called := &config.Account{Connection: config.Connection{ID: "called", AppSecret: "secret", PhoneNumberID: "1"}}
	meant := &config.Account{Connection: config.Connection{ID: "meant", AppSecret: "secret", PhoneNumberID: "2"}}
	var accounts []string
	post := func(secret string, storeErr error) int {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(body))
		req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		accept := func(_ context.Context, m *channel.Message) error {
			accounts = append(accounts, m.Origin.GetAccountId())
			return storeErr
		}
		answer := httptest.NewRecorder()
		New(called.Connection).Serve(answer, req, []*config.Account{called, meant}, channel.Inbox{Accept: accept})
		return answer.Code
	}
	assert.Equal(t, http.StatusUnauthorized, post("wrong", nil))
	assert.Empty(t, accounts)
	assert.Equal(t, http.StatusServiceUnavailable, post("secret", errors.New("no database")))
	assert.Equal(t, http.StatusOK, post("secret", nil))
	assert.Equal(t, []string{"meant", "meant"}, accounts)
}
