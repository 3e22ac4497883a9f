package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/lesson"
	"github.com/brood-agents/brood/internal/record"
)

func lessonsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "lessons [ID]",
		Short:   "Review what agents and workflows would keep for later runs",
		Long:    "Show the lessons that wait for your decision, or the one with this ID, with their diffs and runs.",
		Example: examples("brood lessons", "brood lessons --state accepted", "brood lessons accept 9c41e07a55b23f10"),
		Args:    cobra.MaximumNArgs(1),
	}
	request := &broodv1.ListLessonsRequest{State: lesson.Proposed}
	limit := limitFlag(cmd)
	enumFlag(cmd, &request.State, "state", "the lessons in this `state`")
	cmd.Flags().StringVar(&request.AgentId, "agent", "", "only those of the agent with this `id`")
	cmd.AddCommand(
		decideLessonCommand("accept", "Give a lesson to every later run of its agent", lesson.Accepted),
		decideLessonCommand("refuse", "Turn a lesson down for good", lesson.Refused),
		decideLessonCommand("revert", "Take back a lesson that you have accepted", lesson.Reverted),
	)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if len(args) == 1 {
			answer, err := r.once.GetLesson(ctx, &broodv1.GetLessonRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return r.report(answer, "%s", describeLesson(answer.GetLesson()))
		}
		answer, err := fetchFirst(ctx, limit, r.once.ListLessons, request)
		if err != nil {
			return err
		}
		var lessons []string
		for _, l := range answer.GetLessons() {
			lessons = append(lessons, describeLesson(l))
		}
		defer limit.noteRowsLeftOut(r.printer)
		return r.paragraphs(answer, lessons, "No lesson is "+record.Word(request.GetState())+".")
	})
}

func describeLesson(l *broodv1.Lesson) string {
	heading := fmt.Sprintf("%s  %s for %s, from run %s, which worked for %s",
		l.GetId(), record.Word(l.GetState()), l.GetAgentId(), record.ShortID(l.GetRunId()),
		record.Principal(l.GetProject(), l.GetUser()))
	var lines []string
	if l.GetReason() != "" {
		lines = append(lines, "Why: "+strings.Join(strings.Fields(l.GetReason()), " "))
	}
	if l.GetConflict() != "" {
		lines = append(lines, "It cannot be accepted now: "+l.GetConflict())
	}
	lines = append(lines, strings.TrimSuffix(l.GetDiff(), "\n"))
	return heading + "\n" + terminal.Indent(terminal.SpellOut(strings.Join(lines, "\n")))
}

func decideLessonCommand(verb, short string, state broodv1.LessonState) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " ID",
		Short:   short,
		Example: examples("brood lessons " + verb + " 9c41e07a55b23f10"),
		Args:    oneArg("ID"),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		answer, err := r.once.DecideLesson(ctx, &broodv1.DecideLessonRequest{Id: args[0], State: state})
		if err != nil {
			return err
		}
		l := answer.GetLesson()
		if answer.GetWasGone() {
			r.note("Its text was no longer in " + l.GetSubject() + ", which is unchanged.")
		}
		return r.report(answer, "The lesson for %s of %s is %s.", l.GetSubject(), l.GetAgentId(), record.Word(state))
	})
}
