package main

import (
	"fmt"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

type response struct {
	ID     string
	Output []struct {
		CallID string `json:"call_id"`
	}
}

// respond calls the Responses API with these fields.
func (s *stage) respond(fields string) []byte {
	return s.http("POST", "/v1/responses", `{"model":"brood",`+fields+`}`)
}

func longExchanges(s *stage, exchanges int) []use {
	question := fmt.Sprintf("%q", textOf("question", 100))
	conversation := decode[response](s.http("POST", "/v1/conversations", "{}")).ID
	converse := func() { expectCount(s.respond(`"conversation":"`+conversation+`","input":`+question), fine, 1) }
	previous := decode[response](s.respond(`"input":` + question)).ID
	chain := func() {
		answer := s.respond(`"previous_response_id":"` + previous + `","input":` + question)
		expectCount(answer, fine, 1)
		previous = decode[response](answer).ID
	}
	for range exchanges {
		converse()
		chain()
	}
	asked := `{"role":"user","content":` + question + `}`
	history := "[" + joined(asked+`,{"role":"assistant","content":"Answer %d"}`, exchanges) + "," + asked + "]"
	return []use{
		{"A response in a conversation", converse},
		{"A page of its items", func() { s.http("GET", "/v1/conversations/"+conversation+"/items", "") }},
		{"A response after a previous one", chain},
		{"A response with the whole history", func() { expectCount(s.respond(`"input":`+history), fine, 1) }},
		{"A chat completion with it", func() {
			expectCount(s.http("POST", "/v1/chat/completions", `{"model":"brood","messages":`+history+`}`), fine, 1)
		}},
	}
}

func manyTasks(s *stage, tasks int) []use {
	call := func(method, params string) []byte {
		request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
		return s.http("POST", "/a2a/main", request)
	}
	send := func() {
		const params = `{"message":{"messageId":%q,"role":"ROLE_USER","parts":[{"text":"Hello"}]}}`
		expectCount(call("SendMessage", fmt.Sprintf(params, newName())), "TASK_STATE_COMPLETED", 1)
	}
	spread(tasks, 64, send)
	list := func() { expectCount(call("ListTasks", `{"pageSize":50}`), "TASK_STATE_COMPLETED", 50) }
	return []use{{"`SendMessage`", send}, {"`ListTasks`, a page", list}}
}

func manyKeys(s *stage, keys int) []use {
	create := func() string {
		request := &broodv1.CreateKeyRequest{Name: newName(), Role: broodv1.KeyRole_KEY_ROLE_APP, Project: "shop"}
		return must(s.CreateKey(ctx, request)).GetSecret()
	}
	spread(keys, 16, func() { create() })
	sendWithNewKey := func() {
		app := must(client.New(client.Server{URL: s.url(), Token: create()}))
		defer app.Close()
		request := &broodv1.SendRequest{Text: "Hello", User: newName(), Wait: true}
		expectCount(must(app.Send(ctx, request)).GetRun().GetReply(), fine, 1)
	}
	return []use{
		{"A new key and a message with it", sendWithNewKey},
		{"`brood keys`", func() { s.cli("keys") }},
		{"`brood audit`", func() { s.cli("audit", "--project", "shop") }},
		{"A page of each, by JSON", func() {
			s.http("GET", "/v1/keys", "")
			s.http("GET", "/v1/audit", "")
		}},
	}
}
