package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/brood-agents/brood/internal/config"
)

// awaitSignedIn is await for a request that opens a session. If the agent
// first wants to be authenticated, it is, and the request is made once more.
func awaitSignedIn[T any](ctx context.Context, m *stepMaker, method string, params any) (T, error) {
	value, err := await[T](ctx, m.agent, method, params)
	refused, isRefusal := errors.AsType[*sdk.RequestError](err)
	if !isRefusal || refused.Code != sdk.NewAuthRequired(nil).Code || len(m.authMethods) == 0 {
		return value, err
	}
	id := chooseAuthMethod(m.env.Config.ACP.Programs[m.name()], m.authMethods)
	if id == "" {
		const format = "%s; sign in with its own command, or set acp.agents.%s.authMethod to one of: %s"
		return value, fmt.Errorf(format, refused.Message, m.name(), strings.Join(m.authMethods, ", "))
	}
	request := sdk.AuthenticateRequest{MethodId: sdk.AuthMethodId(id)}
	_, err = await[sdk.AuthenticateResponse](ctx, m.agent, sdk.AgentMethodAuthenticate, request)
	if err != nil {
		return value, fmt.Errorf("authenticating by %s: %s", id, wordsOf(err))
	}
	return await[T](ctx, m.agent, method, params)
}

// authMethodsOf leaves out those that need a terminal.
func authMethodsOf(hello sdk.InitializeResponse) (ids []string) {
	for _, method := range hello.AuthMethods {
		if method.Agent != nil {
			ids = append(ids, string(method.Agent.Id))
		}
	}
	return ids
}

// chooseAuthMethod takes the config's. Failing that it takes one that is named after a variable in the program's
// env, as openai-api-key is after OPENAI_API_KEY. It guesses no other, since that may open a browser and wait.
func chooseAuthMethod(program *config.ACPProgram, offered []string) string {
	if program.AuthMethod != "" {
		return program.AuthMethod
	}
	for _, id := range offered {
		if program.Env[strings.ToUpper(strings.ReplaceAll(id, "-", "_"))] != "" {
			return id
		}
	}
	return ""
}
