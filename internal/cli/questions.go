package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/runview"
	"github.com/brood-agents/brood/internal/record"
)

func questionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "questions",
		Short:   "List the questions that runs have for a person",
		Example: examples("brood questions", `brood questions answer 5be0c1d2 "The second one"`),
		Args:    cobra.NoArgs,
	}
	cmd.AddCommand(answerCommand())
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListPendingCalls, &broodv1.ListPendingCallsRequest{Questions: true})
		if err != nil {
			return err
		}
		var questions []string
		for _, call := range answer.GetCalls() {
			questions = append(questions, call.GetId()+"  "+runview.Question(call))
		}
		return r.paragraphs(answer, questions, "No run has a question.")
	})
}

func answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "answer ID TEXT",
		Short:   "Answer a run's question",
		Example: examples(`brood questions answer 5be0c1d2 "The second one"`),
		Args:    atLeastArgs(2, "ID and TEXT"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		text, err := readText(ctx, cmd, args[1:])
		if err != nil {
			return err
		}
		answered, err := r.patient.AnswerCall(ctx, answerOf(args[0], text))
		if err != nil {
			return err
		}
		return r.report(answered, "Answered. Run %s goes on.", record.ShortID(answered.GetRun().GetId()))
	})
}

func answerOf(id, text string) *broodv1.AnswerCallRequest {
	return &broodv1.AnswerCallRequest{Id: id, Result: &broodv1.AnswerCallRequest_Output{Output: text}}
}

// A follow shows a tree until its root has ended, or until pauses is true of that, and returns the root.
type follow func(pauses func(root *broodv1.Run) bool) (*broodv1.Run, error)

// followAndAnswer follows a tree to its end, and has the person at the terminal answer
// its questions. With no keyboard it leaves them to be answered elsewhere.
func (r *remote) followAndAnswer(ctx context.Context, follow follow) (*broodv1.Run, error) {
	keyboard := r.keyboard
	for {
		root, err := follow(func(root *broodv1.Run) bool { return keyboard != nil && firstQuestion(root) != nil })
		if err != nil || record.Ended(root) {
			return root, err
		}
		err = r.ask(ctx, firstQuestion(root))
		switch {
		case errors.Is(err, io.EOF):
			r.note("\n`brood questions` can still answer it.")
			keyboard = nil
		case errors.Is(err, client.ErrWrongState):
			r.note(clierr.Describe(err))
		case err != nil:
			return nil, err
		}
	}
}

func firstQuestion(root *broodv1.Run) *broodv1.PendingCall {
	if i := slices.IndexFunc(root.GetPendingCalls(), record.IsQuestion); i >= 0 {
		return root.GetPendingCalls()[i]
	}
	return nil
}

func (r *remote) ask(ctx context.Context, call *broodv1.PendingCall) error {
	r.note("\n" + runview.Question(call))
	fmt.Fprint(r.log, "? ")
	text, err := r.keyboard.next(ctx)
	if err != nil {
		return err
	}
	_, err = r.patient.AnswerCall(ctx, answerOf(call.GetId(), text))
	return err
}
