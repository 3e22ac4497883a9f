package workflow

import (
	"strconv"
	"strings"

	"github.com/brood-agents/brood/internal/json5"
)

// lessonsVar holds what earlier runs of a loop have been told.
const lessonsVar = "lessons"

// A lessonRule makes a loop keep something of each round that has not passed.
type lessonRule struct {
	loopID string
	from   string // a template
	keep   int
}

// Lessons reads or adds to those of one loop. A read's outcome is their texts as a JSON list, oldest first.
type Lessons struct {
	// Loop is the same in every run of the workflow.
	Loop string
	Add  string // empty to read
	Keep int
}

func (r *reader) lessonRule(loop *fields, node Value, visible names) *lessonRule {
	f := r.fieldsOf("lessons", node)
	defer f.done()
	rule := &lessonRule{
		loopID: strings.TrimSpace(text(loop.get("id"))),
		from:   r.template(f.typed(json5.String, "from"), visible),
		keep:   f.count("keep", 10, 1, 50),
	}
	if rule.from == "" || loop.get("until") == nil {
		r.fault(node.Pos, "lessons needs from, which says what to keep, and a loop with until")
	}
	return rule
}

func (f *frame) useLessons(rule *lessonRule, add string) (*Outcome, error) {
	return f.do(func(op *Operation) error {
		op.Lessons = &Lessons{Loop: f.workflow.Name() + "/" + rule.loopID, Add: add, Keep: rule.keep}
		return nil
	})
}

func (f *frame) recallLessons(rule *lessonRule) error {
	if rule == nil {
		return nil
	}
	outcome, err := f.within("#"+lessonsVar).useLessons(rule, "")
	if err != nil {
		return err
	}
	texts := outcome.result().json
	asLine := func(v Value) string { return "- " + strings.ReplaceAll(text(v), "\n", "\n  ") }
	f.results[lessonsVar] = &result{stdout: str(joinItems(items(texts), "\n", asLine)), json: texts}
	return nil
}

func (f *frame) keepLesson(rule *lessonRule, round int) error {
	if rule == nil {
		return nil
	}
	lesson, err := f.fill(rule.from)
	if lesson = strings.TrimSpace(lesson); err != nil || lesson == "" {
		return err
	}
	_, err = f.within("#"+lessonsVar+strconv.Itoa(round)).useLessons(rule, lesson)
	return err
}
