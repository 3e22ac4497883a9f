package workflow

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

const (
	schemaRequest = "\n\nReply with one JSON value and nothing else. It must fit this JSON Schema:\n"
	misfitNote    = "\n\nAn earlier reply to this task did not fit (%v). Its work may be done already. It was:\n%s"
)

// ask has an agent do a task. With a schema, a reply that does not fit gets one more try.
func (f *frame) ask(req *broodv1.SpawnRequest, input Value, wanted *schema) (*result, error) {
	reply, err := f.askOnce(req, input, wanted, "")
	if err != nil || wanted == nil {
		return reply, err
	}
	misfit := wanted.check(unfence(reply.stdout.Text))
	if misfit == nil {
		return reply, nil
	}
	again := f.within("/again")
	note := fmt.Sprintf(misfitNote, misfit, record.Clip(reply.stdout.Text, 16<<10))
	reply, err = again.askOnce(req, input, wanted, note)
	if err != nil {
		return nil, err
	}
	misfit = wanted.check(unfence(reply.stdout.Text))
	if misfit != nil {
		return nil, &Failure{Message: "the reply does not fit the schema: " + misfit.Error(), Cause: again.key}
	}
	return reply, nil
}

func (f *frame) askOnce(req *broodv1.SpawnRequest, input Value, wanted *schema, note string) (*result, error) {
	outcome, err := f.do(func(op *Operation) error {
		op.Agent = proto.CloneOf(req)
		op.Agent.Label = record.Clip(f.key, 200)
		if !absent(input) {
			op.Agent.Task += "\n\nInput:\n" + text(input)
		}
		if wanted != nil {
			op.Agent.Task += schemaRequest + Encode(wanted.source) + note
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	reply := outcome.result()
	if reply.json == nil {
		reply.json = ParseJSON(unfence(outcome.Text))
	}
	return reply, nil
}

// unfence returns what stands in a reply's code block, since models like to put JSON in one.
func unfence(reply string) string {
	_, rest, fenced := strings.Cut(reply, "```")
	if !fenced || ParseJSON(reply) != nil {
		return reply
	}
	_, rest, _ = strings.Cut(rest, "\n")
	return rest[:max(strings.LastIndex(rest, "```"), 0)]
}

func (s stage) request() *broodv1.SpawnRequest {
	return &broodv1.SpawnRequest{
		Task:     cmp.Or(s.options["prompt"], s.options["message"], strings.Join(s.words, " ")),
		AgentId:  s.options["agent"],
		Model:    s.options["model"],
		Thinking: s.options["thinking"],
	}
}

func stageInput(in []Value) Value {
	if len(in) == 0 {
		return nil
	}
	return str(joinItems(in, "\n", text))
}

// invokeModel is a sub-agent with no tools, so that it has a budget, failover and a place in the trace.
func invokeModel(f *frame, s stage, in []Value) ([]Value, error) {
	var wanted *schema
	if source := s.options["output-schema"]; source != "" {
		parsed, err := newSchema(ParseJSON(source))
		if err != nil {
			return nil, fmt.Errorf("--output-schema is not a JSON Schema: %w", err)
		}
		wanted = parsed
	}
	req := s.request()
	req.Tools = []string{"none"}
	reply, err := f.ask(req, stageInput(in), wanted)
	if err != nil {
		return nil, err
	}
	format := "text"
	if reply.json != nil {
		format = "json"
	}
	output := object(
		named("format", str(format)),
		named("text", reply.stdout),
		named("data", cmp.Or(reply.json, null())),
	)
	return []Value{object(
		named("kind", str(s.name)),
		named("prompt", str(req.GetTask())),
		named("status", str("completed")),
		named("output", output),
	)}, nil
}

func invokeAgent(f *frame, s stage, in []Value) ([]Value, error) {
	req := s.request()
	if limit := s.options["timeout"]; limit != "" {
		seconds, err := strconv.ParseUint(limit, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("--timeout must be whole seconds, and is %q", limit)
		}
		req.RunTimeoutSeconds = new(int32(seconds))
	}
	reply, err := f.ask(req, stageInput(in), nil)
	if err != nil {
		return nil, err
	}
	payloads := list([]Value{object(named("text", reply.stdout))})
	return []Value{object(named("status", str("ok")), named("result", object(named("payloads", payloads))))}, nil
}
