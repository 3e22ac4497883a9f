package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// joined fills a format with each number below count, and puts commas between the results.
func joined(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func decode[T any](data []byte) (value T) {
	check(json.Unmarshal(data, &value))
	return value
}

func objectSchema(properties int) string {
	return fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s]}`,
		joined(`"p%d":{"type":"string","description":"One of many","pattern":"^[a-z]+$"}`, properties),
		joined(`"p%d"`, properties))
}

func objectOf(properties int) string { return "{" + joined(`"p%d":"yes"`, properties) + "}" }

func manyCallerTools(s *stage, tools int) []use { return s.callerLoops(tools, 1) }
func manyCallerCalls(s *stage, count int) []use { return s.callerLoops(1, count) }

// callerLoops each send a message with tools, answer the model's calls, and get its reply.
func (s *stage) callerLoops(tools, count int) []use {
	const properties = 20
	s.play(calls(1, slices.Repeat([]toolCall{{"tool0", objectOf(properties)}}, count)...))
	parameters := objectSchema(properties)
	request := &broodv1.SendRequest{Text: "Look it up.", Wait: true}
	for i := range tools {
		tool := &broodv1.CallerTool{Name: fmt.Sprint("tool", i), Parameters: &structpb.Struct{}}
		check(protojson.Unmarshal([]byte(parameters), tool.GetParameters()))
		request.Tools = append(request.Tools, tool)
	}
	byGRPC := func() {
		request.SessionKey = newName()
		s.answerAll(must(s.Send(ctx, request)).GetRun())
	}
	functions := joined(`{"type":"function","name":"tool%d","parameters":`+parameters+`}`, tools)
	byResponses := func() {
		first := decode[response](s.respond(`"input":"Look it up.","tools":[` + functions + `]`))
		var outputs []string
		for _, item := range first.Output {
			outputs = append(outputs, `{"type":"function_call_output","output":"Yes","call_id":"`+item.CallID+`"}`)
		}
		next := fmt.Sprintf(`"previous_response_id":%q,"input":[%s]`, first.ID, strings.Join(outputs, ","))
		expectCount(s.respond(next+`,"tools":[`+functions+`]`), fine, 1)
	}
	return []use{{"gRPC", byGRPC}, {"Responses", byResponses}}
}

// answerAll answers a tree's calls one at a time, until it has ended.
func (s *stage) answerAll(root *broodv1.Run) {
	for len(root.GetPendingCalls()) > 0 {
		answer := &broodv1.AnswerCallRequest{
			Id: root.GetPendingCalls()[0].GetId(), Result: &broodv1.AnswerCallRequest_Output{Output: "Yes"}, Wait: true,
		}
		root = must(s.AnswerCall(ctx, answer)).GetRun()
	}
	expectCount(root.GetReply()+root.GetError(), fine, 1)
}

func manyQuestions(s *stage, children int) []use {
	const order = "Have each child ask."
	spawn := toolCall{"sessions_spawn", `{"task":"Ask the user."}`}
	lead := calls(1, append(slices.Repeat([]toolCall{spawn}, children), toolCall{"sessions_yield", "{}"})...)
	child := calls(1, toolCall{"ask_user", `{"question":"Shall I?"}`})
	s.play(func(request []byte) string {
		if bytes.Contains(request, []byte(order)) {
			return lead(request)
		}
		return child(request)
	})
	begin := func() *broodv1.Run {
		request := &broodv1.SendRequest{Text: order, SessionKey: newName(), AskUser: true, Wait: true}
		return must(s.Send(ctx, request)).GetRun()
	}
	begin()
	return []use{
		{"The tree, each answered by gRPC", func() { s.answerAll(begin()) }},
		{"`brood questions`", func() { s.cli("questions") }},
		{"The console's list", func() { s.http("GET", "/v1/tool-calls?questions=true", "") }},
	}
}

func wideSchema(s *stage, properties int) []use {
	return s.typedReplies(objectSchema(properties), objectOf(properties), properties)
}

func longTypedReply(s *stage, items int) []use {
	const schema = `{"type":"object","properties":{"rows":{"type":"array","uniqueItems":true,"items":
		{"type":"object","properties":{"id":{"type":"integer"},"answer":{"enum":["yes","no"]}},"required":["id"]}}}}`
	return s.typedReplies(schema, `{"rows":[`+joined(`{"id":%d,"answer":"yes"}`, items)+`]}`, items)
}

// typedReplies has the model give a reply with so many values of "yes".
func (s *stage) typedReplies(schema, reply string, values int) []use {
	s.play(says(reply))
	const text = "Fill it in."
	byJSON := func() {
		request := fmt.Sprintf(`{"text":%q,"sessionKey":%q,"wait":true,"outputSchema":%s}`, text, newName(), schema)
		answer := decode[struct {
			Run struct{ Output json.RawMessage }
		}](s.http("POST", "/v1/messages", request))
		expectCount([]byte(answer.Run.Output), "yes", values)
	}
	byResponses := func() {
		format := `{"type":"json_schema","name":"form","schema":` + schema + `}`
		expectCount(s.respond(`"input":"`+text+`","text":{"format":`+format+`}`), `\"yes\"`, values)
	}
	byCommand := func() { expectCount(s.cli("send", "--session", newName(), "--schema", schema, text), "yes", values) }
	return []use{{"JSON", byJSON}, {"Responses", byResponses}, {"`brood send`", byCommand}}
}
