package feishu

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/config"
)

// A code is what Feishu puts in every answer, whatever its HTTP status.
type code int

const (
	codeOK           code = 0
	codeBusy         code = 1
	codeTenantLimit  code = 11232
	codeChatLimit    code = 230020
	codeAppLimit     code = 99991400
	codeTokenMissing code = 99991661
	codeTokenInvalid code = 99991663
	codeConnectFault code = 1000040343
)

const (
	// limitPause is for a rate limit that names no wait. Feishu counts by the second.
	limitPause = time.Second
	// renewAhead is within the last half hour of a token, in which Feishu gives out a new one.
	renewAhead = 5 * time.Minute

	messagesPath = "/open-apis/im/v1/messages"
)

type status struct {
	Code code
	Msg  string
}

// data is how most answers wrap what they hold.
type data[T any] struct{ Data T }

func statusIn(body []byte) (s status) {
	_ = json.Unmarshal(body, &s) // a proxy's page has only its HTTP status
	return s
}

func explain(body []byte, e *channel.Error) bool {
	s := statusIn(body)
	switch s.Code {
	case codeOK:
		return false
	case codeChatLimit, codeTenantLimit, codeAppLimit:
		e.Temporary = true
		e.RetryAfter = max(e.RetryAfter, limitPause)
		e.OneChat = s.Code == codeChatLimit
	case codeBusy, codeConnectFault, codeTokenMissing, codeTokenInvalid:
		e.Temporary = true
	}
	e.Message = fmt.Sprintf("Feishu says %d: %s", s.Code, s.Msg)
	return true
}

type token struct {
	value   config.Secret
	renewAt time.Time
}

// tokens holds a token for each config.Connection, since an App lasts only for one delivery.
// Two callers may ask for one at once, and Feishu then gives both the same.
var tokens sync.Map

func (a *App) token(ctx context.Context) (config.Secret, error) {
	kept, ok := tokens.Load(a.api.Connection)
	if ok && time.Now().Before(kept.(token).renewAt) {
		return kept.(token).value, nil
	}
	credentials := struct {
		ID     string `json:"app_id"`
		Secret string `json:"app_secret"`
	}{a.api.AppID, string(a.api.AppSecret)}
	var issued struct {
		Token   string `json:"tenant_access_token"`
		Seconds int    `json:"expire"`
	}
	err := a.api.Call(ctx, "/open-apis/auth/v3/tenant_access_token/internal", credentials, &issued)
	if err != nil {
		return "", err
	}
	lasts := time.Duration(issued.Seconds) * time.Second
	fresh := token{config.Secret(issued.Token), time.Now().Add(lasts - renewAhead)}
	tokens.Store(a.api.Connection, fresh)
	return fresh.value, nil
}

// authorized makes a request with the tenant's token. If Feishu has dropped that early, it tries a new one.
func (a *App) authorized(ctx context.Context, request func(channel.API) error) error {
	isStale, err := a.attempt(ctx, request)
	if isStale {
		tokens.Delete(a.api.Connection)
		_, err = a.attempt(ctx, request)
	}
	return err
}

func (a *App) attempt(ctx context.Context, request func(channel.API) error) (isStale bool, err error) {
	api := a.api
	api.Token, err = a.token(ctx)
	if err != nil {
		return false, err
	}
	api.Authorization = "Bearer " + string(api.Token)
	api.Explain = func(body []byte, e *channel.Error) bool {
		said := statusIn(body).Code
		isStale = said == codeTokenMissing || said == codeTokenInvalid
		return explain(body, e)
	}
	err = request(api)
	return isStale, err
}

func (a *App) call(ctx context.Context, path string, in, out any) error {
	return a.authorized(ctx, func(api channel.API) error { return api.Call(ctx, path, in, out) })
}

func messagePath(id string) string { return messagesPath + "/" + url.PathEscape(id) }
