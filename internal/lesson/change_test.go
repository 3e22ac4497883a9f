package lesson

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func instruction(old, added string) *broodv1.Lesson {
	return &broodv1.Lesson{Kind: Instructions, Subject: InstructionsPath, OldText: old, NewText: added}
}

func TestALessonIsAddedOnceAndUndoneExactly(t *testing.T) {
	for _, test := range []struct{ file, old, added, want string }{
		{"", "", "Test first.", "Test first.\n"},
		{"Be brief.\n", "", "Test\nfirst.", "Be brief.\n\nTest\nfirst.\n"},
		{"\ufeffBe\r\nbrief.\r\n", "", "Test\nfirst.", "\ufeffBe\r\nbrief.\r\n\r\nTest\r\nfirst.\r\n"},
		{"Use npm.\r\nBe brief.\r\n", "Use npm.\nBe", "Use pnpm.\nBe", "Use pnpm.\r\nBe brief.\r\n"},
		{"Use npm.\n", "Use npm.", "Use npm. Never yarn.", "Use npm. Never yarn.\n"},
		{"Use npm or yarn.\n", "Use npm or yarn", "Use npm", "Use npm.\n"},
	} {
		l := instruction(test.old, test.added)
		changed, err := With(test.file, l)
		require.NoError(t, err)
		assert.Equal(t, test.want, changed)
		again, err := With(changed, l)
		require.NoError(t, err)
		assert.Equal(t, changed, again)
		undone, err := Without(changed, l)
		require.NoError(t, err)
		assert.Equal(t, test.file, undone)
	}
}

func TestLessonsAreUndoneInAnyOrder(t *testing.T) {
	first, second := instruction("", "One."), instruction("", "Two.")
	for file, want := range map[string]string{"": "Two.\n", "Start.\n": "Start.\n\nTwo.\n"} {
		file, _ = With(file, first)
		file, _ = With(file, second)
		file, err := Without(file, first)
		require.NoError(t, err)
		assert.Equal(t, want, file)
	}
}

func TestALessonThatDoesNotFitIsRefused(t *testing.T) {
	newSkill := &broodv1.Lesson{Kind: NewSkill, Subject: SkillPath("x"), NewText: "new"}
	for want, test := range map[string]struct {
		file   string
		lesson *broodv1.Lesson
	}{
		"is not in AGENTS.md exactly once": {"a a", instruction("a", "b")},
		"could not be reverted":            {"a b", instruction("a", "b")},
		"is not UTF-8":                     {"\xff\xfea\x00", instruction("", "b")},
		"exists already":                   {"old", newSkill},
	} {
		_, err := With(test.file, test.lesson)
		assert.ErrorContains(t, err, want)
	}
	_, err := Without("new\n\nand more\n", newSkill)
	assert.ErrorContains(t, err, "has been added to since")
}
