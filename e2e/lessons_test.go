package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/e2e/rig"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/lesson"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/scripted"
)

const learning = `agents: {defaults: {learning: {enabled: true, maxPending: 2, maxChars: 200}}}`

func propose(text string, more ...any) string {
	return order("propose_lesson", append([]any{"text", text, "reason", "npm failed, and pnpm worked"}, more...)...)
}

func lessonsOf(c *rig.Cluster, flags ...string) []*broodv1.Lesson {
	c.T.Helper()
	return printsJSON(c, &broodv1.ListLessonsResponse{}, append([]string{"lessons"}, flags...)...).GetLessons()
}

func systemPromptOf(c *rig.Cluster, person string) string {
	c.T.Helper()
	tellAs(c, person, "hello")
	return lastCall(c).System
}

func TestALessonIsProposedAcceptedUsedAndReverted(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"disk", "postgres"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			const rules = "Be brief.\r\nInstall with npm.\r\n"
			c := rig.Start(t, rig.Options{
				Script: obey, Config: learning + fmt.Sprintf(`, workspaces: {store: %q}`, store),
				Files: map[string]string{"workspace/AGENTS.md": rules},
			})
			run := c.Wait(c.Submit(&broodv1.SendRequest{
				Origin: personOnTheWeb("alice"), Text: propose("Install with pnpm.", "replaces", "Install with npm."),
			}))
			assert.Contains(t, run.GetReply(), "Proposed as")
			assert.NotContains(t, systemPromptOf(c, "bob"), "pnpm")

			shown := prints(c, "lessons")
			assert.Contains(t, shown, "from run "+record.ShortID(run.GetId()))
			assert.Regexp(t, `Be brief.\n +-Install with npm.\n +\+Install with pnpm.`, shown)
			id := lessonsOf(c)[0].GetId()
			c.Restart()
			prints(c, "lessons", "accept", id)
			prints(c, "lessons", "accept", id)
			assert.Contains(t, systemPromptOf(c, "bob"), "Install with pnpm.")
			assert.Empty(t, lessonsOf(c))

			prints(c, "lessons", "revert", id)
			assert.NotContains(t, systemPromptOf(c, "bob"), "pnpm")
			_, file := c.HTTP(http.MethodGet, "/v1/agents/main/files/AGENTS.md", "")
			assert.Equal(t, rules, file)
			assert.Contains(t, tellAs(c, "alice", propose("Install with pnpm.", "replaces", "Install with npm.")),
				"has seen this lesson before, and reverted it")
			assert.Equal(t, 2, strings.Count(prints(c, "audit"), id))
		})
	}
}

func TestALessonCanBeASkill(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Script: obey, Config: learning})
	assert.Contains(t, tellAs(c, "alice", propose("x", "skill", "../up", "description", "d")), "a skill's name has")
	tellAs(c, "alice", propose("Run pnpm install.", "skill", "setup", "description", "Set up: a\n--- repository"))
	id := lessonsOf(c)[0].GetId()
	prints(c, "lessons", "accept", id)
	assert.Contains(t, systemPromptOf(c, "bob"), "Set up: a --- repository")

	tellAs(c, "bob", propose("Then run the tests.", "skill", "setup"))
	addition := lessonsOf(c)[0].GetId()
	prints(c, "lessons", "accept", addition)
	skill := tellAs(c, "cy", order("read", "path", "skills/setup/SKILL.md"))
	assert.Contains(t, skill, "install.\n\nThen run the tests.")
	_, stderr := exits(t, 1, c.Command("lessons", "revert", id))
	assert.Contains(t, stderr, "has been added to since")
	prints(c, "lessons", "revert", addition)
	prints(c, "lessons", "revert", id)
	assert.NotContains(t, systemPromptOf(c, "bob"), "setup")
}

func TestProposalsAreOptInBoundedAndTheirUsers(t *testing.T) {
	t.Parallel()
	off := rig.Start(t, rig.Options{Script: obey})
	off.Ask("hello")
	assert.NotContains(t, string(lastCall(off).Body), "propose_lesson")

	c := rig.Start(t, rig.Options{
		Script: obey, Config: learning, Files: map[string]string{"workspace/AGENTS.md": "Old."},
	})
	assert.Contains(t, tellAs(c, "alice", propose(strings.Repeat("x", 201))), "learning.maxChars allows 200")
	assert.Contains(t, tellAs(c, "alice", propose("New.", "replaces", "Absent.")), "is not in AGENTS.md")
	tellAs(c, "alice", propose("One.")+propose("One.")+propose("Two."))
	assert.Contains(t, tellAs(c, "alice", propose("Three.")), "learning.maxPending")
	assert.Contains(t, tellAs(c, "bob", propose("New.", "replaces", "Old.")), "Proposed as")
	require.Len(t, lessonsOf(c), 3)

	prints(c, "users", "erase", "web:alice")
	c.Write("workspace/AGENTS.md", "Changed meanwhile.")
	left := lessonsOf(c)
	require.Len(t, left, 1)
	assert.Contains(t, left[0].GetConflict(), "is not in AGENTS.md")
	exits(t, 1, c.Command("lessons", "accept", left[0].GetId()))
	prints(c, "lessons", "refuse", left[0].GetId())
	assert.Equal(t, "Changed meanwhile.", workspaceFile(c, "AGENTS.md"))
}

func TestALoopsLessonsReachOtherUsersOnlyOnceAccepted(t *testing.T) {
	t.Parallel()
	const flow = `{name: notes, args: {fault: {}}, steps: [{id: build, repeat: 2, until: $review.json.pass,
		lessons: {from: $review.json.notes, keep: 2}, steps: [
			{id: code, agent: main, prompt: "Mind: $lessons.stdout."},
			{id: review, agent: main, prompt: "review $round.json ${fault}"}]}]}`
	c := rig.Start(t, rig.Options{Script: func(call *scripted.Call) scripted.Response {
		_, fault, isFirstReview := strings.Cut(call.Task(), "review 1 ")
		return scripted.Say(fmt.Sprintf(`{"pass": %t, "notes": %q}`, !isFirstReview || fault == "none", fault))
	}})
	remindersOf := func(user, fault string) string {
		started, err := broodv1.NewWorkflowServiceClient(c.Conn).RunWorkflow(c.Ctx,
			&broodv1.RunWorkflowRequest{Text: flow, Args: fmt.Sprintf(`{"fault": %q}`, fault), User: user})
		require.NoError(t, err)
		c.Reply(started.GetRun())
		return c.Tree(started.GetRun())[1].GetTask()
	}
	assert.Equal(t, "Mind: .", remindersOf("alice", "first"))
	assert.Equal(t, "Mind: - first.", remindersOf("alice", "second"))
	remindersOf("alice", "third")
	assert.Regexp(t, `^Mind: - second\s- third.$`, remindersOf("alice", "none"))
	assert.Equal(t, "Mind: .", remindersOf("bob", "none"))

	kept := lessonsOf(c)
	require.Len(t, kept, 2)
	assert.Equal(t, lesson.Workflow, kept[0].GetKind())
	prints(c, "lessons", "accept", kept[0].GetId())
	prints(c, "lessons", "refuse", kept[1].GetId())
	assert.Equal(t, "Mind: - third.", remindersOf("bob", "none"))
	assert.Equal(t, "Mind: - third.", remindersOf("alice", "none"))
	prints(c, "lessons", "revert", kept[0].GetId())
	assert.Equal(t, "Mind: .", remindersOf("bob", "none"))
}
