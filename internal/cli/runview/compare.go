package runview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/record"
)

// plainWidth is that of two replies side by side where there is no terminal.
const plainWidth = 120

// Compare shows two trees side by side. Each list starts with its top. A width of 0 stands for no terminal.
func Compare(left, right []*broodv1.Run, now time.Time, width int) []string {
	figures := terminal.NewTable(
		terminal.Column{Title: " "},
		terminal.Column{Title: record.ShortID(left[0].GetId()), MinWidth: 20},
		terminal.Column{Title: record.ShortID(right[0].GetId()), MinWidth: 20},
	)
	leftFigures, rightFigures := figuresOf(left, now), figuresOf(right, now)
	for i, figure := range leftFigures {
		figures.Add(figure.name, figure.value, rightFigures[i].value)
	}
	lines := append(figures.Lines(width), "")
	for _, top := range []*broodv1.Run{left[0], right[0]} {
		if point := top.GetForkPoint(); point != nil {
			lines = append(lines, record.ShortID(top.GetId())+": "+ForkPoint(point), "")
		}
	}
	leftReply, rightReply := answerOf(left[0]), answerOf(right[0])
	if leftReply == rightReply {
		return append(lines, "Both have the same reply:", terminal.Indent(terminal.Printable(leftReply)))
	}
	return append(lines, terminal.SideBySide(leftReply, rightReply, cmp.Or(width, plainWidth))...)
}

type figure struct{ name, value string }

func figuresOf(runs []*broodv1.Run, now time.Time) []figure {
	top, usage := runs[0], runs[0].GetTreeUsage()
	var models []string
	for _, run := range runs {
		if model := run.GetModel(); model != "" && !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return []figure{
		{"State", record.Word(top.GetState())},
		{"Models", strings.Join(models, ", ")},
		{"Runs", fmt.Sprint(len(runs))},
		{"Failed below", fmt.Sprint(top.GetFailedBelow())},
		{"Model calls", fmt.Sprint(usage.GetModelCalls())},
		{"Time", humanize.Duration(elapsed(top, now))},
		{"Tokens", humanize.Count(record.Tokens(usage))},
		{"Cost", record.FormatCost(usage)},
	}
}

func answerOf(run *broodv1.Run) string {
	if run.GetState() == record.OK {
		return run.GetReply()
	}
	return "(no reply: " + cmp.Or(run.GetError(), "it has not ended") + ")"
}
