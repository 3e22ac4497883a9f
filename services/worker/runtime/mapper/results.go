package mapper

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/services/worker/runtime"
)

// The summary has the errors of the first failures, and the numbers of the others as far as they are short.
const (
	explainedFailures = 20
	maxErrorBytes     = 200
	maxListedRanges   = 500
)

const notStarted = "not_started"

// A row is one line of the file of results.
type row struct {
	Item int32  `json:"item"`
	File string `json:"file,omitempty"`
	// Input is a string, or the item's own JSON.
	Input  any             `json:"input,omitempty"`
	Status string          `json:"status"`
	RunID  string          `json:"runId,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	Reply  string          `json:"reply,omitempty"`
	Error  string          `json:"error,omitempty"`
}

func rowOf(number int32, input *storev1.MapInput, latest *storev1.RunRecord) row {
	run := latest.GetRun()
	r := row{Item: number, File: input.GetFile(), RunID: run.GetId(), Error: run.GetError()}
	r.Status = cmp.Or(record.Word(run.GetState()), notStarted)
	switch text := []byte(input.GetText()); {
	case input.GetFile() != "":
	case input.GetIsJson() && json.Valid(text): // which the masking of a secret may have spoilt
		r.Input = json.RawMessage(text)
	default:
		r.Input = input.GetText()
	}
	if run.GetOutput() != nil {
		r.Output = json.RawMessage(run.GetReply())
	} else {
		r.Reply = run.GetReply()
	}
	return r
}

// A tally is what the summary says.
type tally struct {
	done              int
	explained         []string
	failed, unstarted numbers // the former without those that are explained
}

func (t *tally) add(r row, input *storev1.MapInput) {
	switch {
	case r.Status == record.Word(record.OK):
		t.done++
	case r.Status == notStarted:
		t.unstarted.add(r.Item)
	case len(t.explained) < explainedFailures:
		t.explained = append(t.explained, fmt.Sprintf("item %s (run %s): %s",
			submit.MapItemName(r.Item, input), record.ShortID(r.RunID), record.Clip(r.Error, maxErrorBytes)))
	default:
		t.failed.add(r.Item)
	}
}

// numbers holds ascending numbers, as the first and last of each unbroken range.
type numbers [][2]int32

func (n *numbers) add(number int32) {
	if last := len(*n) - 1; last >= 0 && (*n)[last][1] == number-1 {
		(*n)[last][1] = number
		return
	}
	*n = append(*n, [2]int32{number, number})
}

func (n *numbers) String() string {
	var texts []string
	for _, span := range (*n)[:min(len(*n), maxListedRanges)] {
		if span[0] == span[1] {
			texts = append(texts, fmt.Sprint(span[0]))
		} else {
			texts = append(texts, fmt.Sprintf("%d-%d", span[0], span[1]))
		}
	}
	if len(*n) > maxListedRanges {
		texts = append(texts, "and more, as the file shows")
	}
	return strings.Join(texts, ", ")
}

// conclude writes the file and ends the map, once its folder is ready. It is safe to repeat.
func (m *stepMaker) conclude() error {
	maker := m.AsMapsMaker()
	cannotWrite := func(err error) {
		runtime.Fail(m.step, broodv1.EndReason_END_REASON_RUNTIME,
			"the results are kept, but %s cannot be written: %v. A retry writes it", m.plan.GetResultsPath(), err)
	}
	ready, err := maker.EnterFolder(m.ctx, m.step, true)
	if err != nil {
		cannotWrite(err)
	}
	if !ready {
		return m.ctx.Err()
	}
	content, counts, err := m.collect()
	if err != nil {
		return err
	}
	m.step.FileChanges, err = maker.WriteResults(m.ctx, m.plan.GetResultsPath(), content)
	switch summary := m.summarise(counts); {
	case err != nil:
		cannotWrite(err)
	case counts.done == int(m.plan.GetCount()):
		m.step.Next = &busv1.Step_Finish{Finish: &busv1.Finish{Reply: summary}}
	default:
		reason := cmp.Or(m.progress.GetHalt().GetReason(), broodv1.EndReason_END_REASON_RUNTIME)
		runtime.Fail(m.step, reason, "%s", summary)
	}
	return nil
}

// collect returns a row for each item, whether or not it has had a run.
func (m *stepMaker) collect() ([]byte, *tally, error) {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	counts := &tally{}
	for digest := m.plan.GetFirstPage(); len(digest) > 0; {
		page, err := m.DB.MapPage(m.ctx, m.Rights(), digest)
		if err != nil {
			return nil, nil, err
		}
		latest, err := m.latestTries(page)
		if err != nil {
			return nil, nil, err
		}
		for i, input := range page.GetInputs() {
			number := page.GetFirstNumber() + int32(i)
			r := rowOf(number, input, latest[submit.MapItemKey(m.plan, number)])
			counts.add(r, input)
			if err := encoder.Encode(r); err != nil {
				return nil, nil, err
			}
		}
		digest = page.GetNext()
	}
	return content.Bytes(), counts, nil
}

func (m *stepMaker) summarise(counts *tally) string {
	field := "reply"
	if m.plan.GetItemSpec().GetOutputSchema() != "" {
		field = "output"
	}
	lines := []string{fmt.Sprintf("%d of %d items are done. %s has a JSON line for each item, in order, with its %s.",
		counts.done, m.plan.GetCount(), m.plan.GetResultsPath(), field)}
	if halt := m.progress.GetHalt(); halt != nil {
		lines = append(lines, "The map stopped early: "+halt.GetMessage()+".")
	}
	for _, failure := range counts.explained {
		lines = append(lines, "Failed: "+failure+".")
	}
	if len(counts.failed) > 0 {
		lines = append(lines, "Also failed: items "+counts.failed.String()+".")
	}
	if len(counts.unstarted) > 0 {
		lines = append(lines, "Not started: items "+counts.unstarted.String()+".")
	}
	if counts.done < int(m.plan.GetCount()) {
		lines = append(lines, "A retry of map "+record.ShortID(m.Record.GetRun().GetId())+" runs only these.")
	}
	return strings.Join(lines, "\n")
}
