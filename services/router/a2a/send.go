package a2a

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

func (c *call) send(ctx context.Context, req *sdk.SendMessageRequest) (sdk.SendMessageResult, error) {
	root, err := c.accept(ctx, req)
	if err == nil && !req.Config.ReturnImmediately {
		root, err = c.API.Trees.Wait(ctx, root)
	}
	if err != nil {
		return nil, err
	}
	return c.wholeTask(ctx, root, req.Config.HistoryLength)
}

// accept has a message start a task or go on with one, once for each message id. It returns the task's root.
func (c *call) accept(ctx context.Context, req *sdk.SendMessageRequest) (*broodv1.Run, error) {
	req.Config = cmp.Or(req.Config, &sdk.SendMessageConfig{})
	if err := auth.Authorize(ctx, broodv1.BroodService_Send_FullMethodName); err != nil {
		return nil, err
	}
	in, err := readInput(req)
	if err != nil {
		return nil, err
	}
	var root *broodv1.Run
	if in.TaskID == "" {
		root, err = c.start(ctx, in)
	} else {
		root, err = c.continueTask(ctx, in)
	}
	if refusal.Reason(err) == refusal.KeyReused {
		return nil, fault(sdk.ErrInvalidParams, "the messageId %q has been used for another message", in.ID)
	}
	return root, err
}

func (c *call) start(ctx context.Context, in *input) (*broodv1.Run, error) {
	contextID := cmp.Or(in.ContextID, sdk.NewContextID())
	if err := c.checkReferences(ctx, in, contextID); err != nil {
		return nil, err
	}
	held, err := c.caller.RightsFor(ctx, c.API.Trees.DB, c.user)
	if err != nil {
		return nil, err
	}
	traced := propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(c.http.Header))
	submission, err := submit.Root(c.cfg, submit.Message{
		Rights:     held,
		Agent:      c.agent,
		SessionKey: c.sessionKey(contextID),
		Text:       in.text,
		HasFiles:   len(in.attachments) > 0,
		Metadata:   in.metadata,
		Asking:     storev1.Asking_ASKING_THROUGH_API,
		Caller:     trace.SpanContextFromContext(traced),
	})
	if err != nil {
		return nil, err
	}
	key := c.keyOf(held, in)
	if err := c.API.Files.Attach(ctx, key.Name, submission, in.attachments); err != nil {
		return nil, err
	}
	return c.API.Trees.Start(ctx, key, submission, false)
}

// continueTask answers the task's first question, or if it has none steers it.
// Either command has the message's key, so a repeat cannot answer the next question.
func (c *call) continueTask(ctx context.Context, in *input) (*broodv1.Run, error) {
	rec, err := c.findTask(ctx, in.TaskID)
	if err != nil {
		return nil, err
	}
	root := rec.GetRun()
	if in.ContextID != "" && in.ContextID != c.contextID(root) {
		return nil, fault(sdk.ErrInvalidParams, "the task %s lies in another context", in.TaskID)
	}
	if err := c.checkReferences(ctx, in, c.contextID(root)); err != nil {
		return nil, err
	}
	key := c.keyOf(rec.GetSpec().GetRights(), in)
	text, err := c.textWithFiles(ctx, key, rec, in)
	if err != nil {
		return nil, err
	}
	command := &busv1.Command{Key: key.Name, Digest: key.Digest}
	command.Kind = &busv1.Command_Steer{Steer: &busv1.Steer{Target: root.GetId(), Text: text}}
	if question := record.FirstQuestion(root); question != nil {
		command.Kind = &busv1.Command_Resolve{Resolve: &busv1.Resolve{
			RunId: question.GetRunId(), WaitId: question.GetId(), Resolution: &storev1.Resolution{Response: text},
		}}
	}
	if _, err := c.API.Trees.Do(ctx, command); err != nil {
		return nil, err
	}
	return c.API.Trees.Get(ctx, root.GetId())
}

// textWithFiles stores the files of a message to a live task, and returns its text with their paths.
func (c *call) textWithFiles(ctx context.Context, key trees.Key, task *storev1.RunRecord, in *input) (string, error) {
	if in.text != "" || len(in.attachments) == 0 {
		if err := validate.Text("text", in.text); err != nil {
			return "", err
		}
	}
	if record.Ended(task.GetRun()) { // the message is a repeat, or will be refused
		return in.text, nil
	}
	message := record.NewMessage(record.User, in.text)
	toTask := &busv1.Submit{Run: task.GetRun(), Spec: task.GetSpec(), Input: []*broodv1.Message{message}}
	err := c.API.Files.Attach(ctx, key.Name, toTask, in.attachments)
	return record.Text(message), err
}

// checkReferences refuses a reference to a task that the agent would not see.
func (c *call) checkReferences(ctx context.Context, in *input, contextID string) error {
	const maxReferences = 16
	if len(in.ReferenceTasks) > maxReferences {
		return fault(sdk.ErrInvalidParams, "referenceTaskIds can have %d ids", maxReferences)
	}
	for _, id := range in.ReferenceTasks {
		rec, err := c.findTask(ctx, id)
		if err != nil {
			return err
		}
		if c.contextID(rec.GetRun()) != contextID {
			return fault(sdk.ErrUnsupportedOperation, "a message can refer only to tasks of its own context")
		}
	}
	return nil
}

func (c *call) keyOf(user *storev1.Rights, in *input) trees.Key {
	digest := sha256.Sum256([]byte(jsonText([]any{in.TaskID, in.ContextID, in.Parts})))
	return trees.Key{Name: fmt.Sprintf("%sa2a:%s:%s", trees.KeyPrefix(user), c.agent.ID, in.ID), Digest: digest[:]}
}
