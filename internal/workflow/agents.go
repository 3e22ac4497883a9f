package workflow

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/schema"
)

// ask has an agent do a task. With a schema, its run repairs a reply that does not fit, or fails.
func (f *frame) ask(req *broodv1.SpawnRequest, input, wanted Value) (*result, error) {
	outcome, err := f.do(func(op *Operation) error {
		op.Agent = proto.CloneOf(req)
		op.Agent.Label = record.Clip(f.key, 200)
		if !absent(input) {
			op.Agent.Task += "\n\nInput:\n" + text(input)
		}
		if wanted != nil {
			op.Agent.OutputSchemaJson = Encode(wanted)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	reply := outcome.result()
	if reply.json == nil {
		reply.json = ParseJSON(schema.Unfence(outcome.Text))
	}
	return reply, nil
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
	source := s.options["output-schema"]
	if source != "" {
		if _, err := schema.Compile(source); err != nil {
			return nil, fmt.Errorf("--output-schema is not a JSON Schema: %w", err)
		}
	}
	req := s.request()
	req.Tools = []string{"none"}
	reply, err := f.ask(req, stageInput(in), ParseJSON(source))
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
