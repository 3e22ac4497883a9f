package tools

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/schema"
	"github.com/brood-agents/brood/services/worker/toolargs"
)

const (
	usualCallTime    = time.Hour
	questionTime     = 12 * time.Hour
	maxQuestionBytes = 8000
	cachedToolSets   = 256
	noArguments      = `{"type":"object","properties":{}}`
)

// LoadCallerTools fetches the tools of whoever started the run's tree. The same digest means the same for every user.
func (e *Env) LoadCallerTools(ctx context.Context) error {
	digest := e.Record.GetSpec().GetCaller().GetToolsDigest()
	if len(digest) == 0 {
		return nil
	}
	var isCached bool
	if e.callerTools, isCached = e.toolSets.Get(string(digest)); isCached {
		return nil
	}
	stored, err := e.DB.CallerTools(ctx, e.Rights(), digest)
	if err != nil {
		return err
	}
	for _, described := range stored.GetTools() {
		e.callerTools = append(e.callerTools, callerTool(described))
	}
	e.toolSets.Add(string(digest), e.callerTools)
	return nil
}

// HasCallerTools reports whether LoadCallerTools has found any.
func (e *Env) HasCallerTools() bool { return len(e.callerTools) > 0 }

func callerTool(described *storev1.CallerTool) *Tool {
	tool := &Tool{
		Name: described.GetName(), Description: described.GetDescription(),
		Schema: cmp.Or(described.GetSchema(), noArguments), IsCallers: true,
	}
	parameters, compileErr := schema.Compile(tool.Schema)
	patience := cmp.Or(time.Duration(described.GetTimeoutSeconds())*time.Second, usualCallTime)
	tool.Prepare = func(_ context.Context, env *Env, arguments string) (*Call, error) {
		if compileErr != nil {
			return nil, compileErr
		}
		arguments = toolargs.Coerce(tool.Schema, arguments)
		if err := parameters.Check(arguments); err != nil {
			return nil, fmt.Errorf("not called, as the arguments do not fit its schema: %w", err)
		}
		pending := &broodv1.PendingCall{Id: "call_" + rand.Text(), Name: tool.Name, Arguments: arguments}
		late := fmt.Errorf("no result came within %s. The call may still have taken effect", patience)
		return env.awaitOutside(pending, patience, late), nil
	}
	return tool
}

// awaitOutside makes a call that parks its run until its result is given through the API or a chat.
func (e *Env) awaitOutside(pending *broodv1.PendingCall, patience time.Duration, late error) *Call {
	run := e.Record.GetRun()
	pending.RunId = run.GetId()
	pending.AgentId = run.GetAgentId()
	pending.Label = run.GetLabel()
	pending.ExpiresAt = timestamppb.New(time.Now().Add(patience))
	call := &Call{Wait: record.PendingCallWait(pending), approvalChecked: true}
	call.Run = func(context.Context) (string, error) {
		switch {
		case call.Answer.GetEnd() != storev1.WaitEnd_WAIT_END_ANSWERED:
			return "", late
		case call.Answer.GetFailed():
			return "", errors.New(call.Answer.GetResponse())
		default:
			return cmp.Or(record.AnswerTo(pending.GetQuestion(), call.Answer.GetResponse()), "[Empty.]"), nil
		}
	}
	return call
}

var _ = register(&Tool{
	Name: string(policy.AskUser),
	Description: "Ask the user a question, and wait for the answer. " +
		"Only for what you cannot find out or safely assume.",
	params: params{
		{name: "question", kind: aString, required: true, about: "It must be clear without your conversation"},
		{name: "options", kind: aList, about: "Answers to choose from"},
	},
	Available: (*Env).CanAsk,
	Prepare:   prepareQuestion,
})

func (e *Env) asking() storev1.Asking { return e.Record.GetSpec().GetCaller().GetAsking() }

// CanAsk reports whether the run's tree has a person who can answer.
func (e *Env) CanAsk() bool { return e.asking() != storev1.Asking_ASKING_UNSPECIFIED }

// QuestionWait is the wait of ask_user, for a question that no model of brood's has asked. It has no id yet.
func (e *Env) QuestionWait(text string) *storev1.Wait {
	args := questionArgs{Question: text}
	arguments, _ := json.Marshal(args) // text always can be
	return e.question(args, string(arguments)).Wait
}

type questionArgs struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty"`
}

func prepareQuestion(ctx context.Context, env *Env, arguments string) (*Call, error) {
	return typed(func(_ context.Context, _ *Env, args questionArgs) (*Call, error) {
		if strings.TrimSpace(args.Question) == "" || len(arguments) > maxQuestionBytes {
			return nil, fmt.Errorf("a question needs a text, and may have %d bytes with its options", maxQuestionBytes)
		}
		return env.question(args, arguments), nil
	})(ctx, env, arguments)
}

func (e *Env) question(args questionArgs, arguments string) *Call {
	question := &broodv1.Question{
		Text: args.Question, Options: args.Options, InChat: e.asking() == storev1.Asking_ASKING_IN_CHAT,
	}
	pending := &broodv1.PendingCall{Name: string(policy.AskUser), Arguments: arguments, Question: question}
	late := errors.New("nobody has answered. Go on as best you can, and say what you assumed")
	return e.awaitOutside(pending, questionTime, late)
}
