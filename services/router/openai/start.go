package openai

import (
	"cmp"
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/services/router/trees"
)

// resultsAtOnce is how many of a request's results are on their way to the scheduler together.
const resultsAtOnce = 8

// prepareTree makes the submission for a response that starts a tree.
func (x *exchange) prepareTree(ctx context.Context) error {
	items, err := x.itemsForSession(ctx)
	if err != nil {
		return err
	}
	input, attachments, err := transcriptOf(items)
	if err != nil {
		return err
	}
	options := x.in.Options
	message := submit.Message{
		Rights:          x.held,
		Agent:           x.agent,
		SessionKey:      x.rec.GetSessionKey(),
		Text:            cmp.Or(strings.TrimSpace(textOfItem(items[len(items)-1])), "(no text)"),
		Model:           x.in.RealModel,
		Thinking:        x.in.Thinking,
		Caller:          x.callerSpan,
		Metadata:        options.GetMetadata(),
		OutputSchema:    x.in.Schema,
		ToolChoice:      x.in.ToolChoice,
		MaxOutputTokens: options.GetMaxOutputTokens(),
		MinimalPrompt:   isPlain(options.GetModel()),
	}
	if x.in.Channel != "" {
		message.Origin = &broodv1.Origin{Channel: x.in.Channel}
	}
	if message.MinimalPrompt {
		message.ToolChoice = noTools
	}
	if message.ToolChoice == noTools && len(attachments) > 0 {
		return invalid("a file is read with tools, so it cannot go with %s or tool_choice none", plainModel)
	}
	submission, err := submit.Root(x.cfg, message)
	if err != nil {
		return err
	}
	submission.Run.Id = x.rec.GetRunId()
	submission.Input = input
	submission.Spec.Temperature = options.Temperature
	x.submission = submission
	x.attachments = attachments
	return x.Trees.OfferTools(ctx, submission, x.in.Tools)
}

// commandKey makes the command that starts or steers the response's tree take effect once. It rests
// on the caller's key if there is one, as the stored receipts of chat completions with no response do.
func (x *exchange) commandKey() trees.Key {
	name := "response:" + x.rec.GetId()
	if x.idempotencyKey != "" && startsTree(x.rec) {
		name = "openai:" + x.idempotencyKey
	}
	return trees.Key{Name: trees.KeyPrefix(x.held) + name, Digest: []byte(x.rec.GetId())}
}

// begin starts the response's tree, or gives a waiting one its results. With wait it returns the root
// once that has ended or needs its caller. The root is nil if the response had settled before.
func (x *exchange) begin(ctx context.Context, wait bool) (*broodv1.Run, error) {
	switch {
	case x.rec.GetEnd() != nil:
		return nil, nil
	case x.submission != nil:
		root, err := x.startTree(ctx, wait)
		if trees.IsFinalRefusal(err) {
			_ = x.DB.DeleteUnstartedResponse(ctx, x.rec.GetId()) // or else a repeat tries to start it
		}
		return root, err
	}
	err := x.giveResults(ctx)
	if err != nil {
		return nil, err
	}
	root, err := x.Trees.Get(ctx, x.rec.GetRunId())
	if err != nil || !wait {
		return root, err
	}
	return x.Trees.Wait(ctx, root)
}

func (x *exchange) startTree(ctx context.Context, wait bool) (*broodv1.Run, error) {
	if x.rec.GetInNamedSession() {
		err := x.stopAbandoned(ctx)
		if err != nil {
			return nil, err
		}
	}
	err := x.API.Files.Attach(ctx, x.commandKey().Name, x.submission, x.attachments)
	if err != nil {
		return nil, err
	}
	return x.Trees.Start(ctx, x.commandKey(), x.submission, wait)
}

// stopAbandoned stops the trees that would hold a named session until their calls expire: those that
// wait for a caller who has now said something else, and those that may call one who has left.
func (x *exchange) stopAbandoned(ctx context.Context) error {
	live, err := x.DB.LiveResponsesOfSession(ctx, x.held.GetUserId(), x.rec.GetSessionKey())
	if err != nil {
		return err
	}
	for _, other := range live {
		isEarlier := other.GetRunId() < x.rec.GetRunId()
		if !isEarlier || len(other.GetTerms().GetToolNames()) == 0 {
			continue
		}
		attendance := []store.Attendance{{ResponseID: other.GetId(), Router: other.Router}}
		hasLeft := !other.GetOptions().GetBackground() && len(x.visits.unattended(ctx, attendance)) > 0
		if other.GetEnd() == nil && !hasLeft {
			continue
		}
		_, err = x.stop(ctx, other.Response)
		if err != nil {
			return err
		}
	}
	return nil
}

// giveResults passes over a call that no longer waits. Its tree has then failed or gone on without it,
// and the response tells which.
func (x *exchange) giveResults(ctx context.Context) error {
	if guidance := x.rec.GetNewGuidance(); guidance != "" {
		steer := &busv1.Steer{Target: x.rec.GetRunId(), Text: guidanceNote + "\n\n" + guidance}
		_, err := x.Trees.Do(ctx, &busv1.Command{Key: x.commandKey().Name, Kind: &busv1.Command_Steer{Steer: steer}})
		if err != nil && refusal.Reason(err) != refusal.RunEnded {
			return err
		}
	}
	results := x.in.results()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(resultsAtOnce)
	for _, id := range x.rec.GetAnsweredCallIds() {
		group.Go(func() error {
			_, err := x.Trees.Answer(ctx, trees.CallResult{CallID: id, Text: results[id]})
			if refusal.Reason(err) == refusal.WrongState {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// stop cancels a response's tree, and returns the response as it then is.
func (s *Server) stop(ctx context.Context, rec *storev1.Response) (*storev1.Response, error) {
	_, err := s.API.Cancel(ctx, &broodv1.CancelRequest{Id: rec.GetRunId()})
	if err != nil && refusal.Reason(err) != refusal.NotFound {
		return rec, err
	}
	return s.refresh(ctx, rec)
}

func (x *exchange) sessionExists(ctx context.Context) (bool, error) {
	isNew := x.rec.GetSessionKey() == x.sessionKey && !x.rec.GetInNamedSession()
	if isNew {
		return false, nil
	}
	session, err := x.Trees.Session(ctx, record.SessionNamed(x.held, x.rec.GetSessionKey()))
	return session != nil, err
}
