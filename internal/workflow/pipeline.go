package workflow

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/json5"
)

// A stage is one command of a pipeline. Its words and options are templates.
type stage struct {
	name    string
	words   []string
	options map[string]string
}

// A stageKind says what a stage takes, and runs it on the items of the stage before.
type stageKind struct {
	options string // those that take a value, a space apart
	flags   string
	needs   string // "word", or an option that must be given
	run     func(f *frame, s stage, in []Value) ([]Value, error)
}

func stageKinds() map[string]stageKind {
	pass := stageKind{run: func(_ *frame, _ stage, in []Value) ([]Value, error) { return in, nil }}
	// A model's reply is not cached, and comes from the agent's own provider.
	llm := stageKind{options: "prompt model output-schema provider", flags: "refresh disable-cache", run: invokeModel}
	return map[string]stageKind{
		"where": {needs: "word", run: where}, "pick": {needs: "word", run: pick}, "head": {options: "n", run: head},
		"sort": {options: "key", flags: "desc", run: sortItems}, "map": {options: "wrap unwrap", run: mapItems},
		"dedupe": {options: "key", run: dedupe}, "groupBy": {options: "key", needs: "key", run: groupBy},
		"template": {options: "text", run: renderItems}, "json": pass, "table": pass,
		"state.get": {needs: "word", run: getState}, "state.set": {needs: "word", run: setState},
		"exec": {options: "shell stdin", flags: "json", run: execStage}, "llm.invoke": llm, "llm_task.invoke": llm,
		"openclaw.agent": {options: "agent prompt message model thinking timeout", needs: "agent", run: invokeAgent},
	}
}

// kinds is set on first use, since stages refer to it in turn.
var kinds = sync.OnceValue(stageKinds)

var (
	pipelineToken = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)(?:[^\s|"']|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')+|\S`)
	})
	quoted = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`) })
)

// splitPipeline cuts a pipeline into stages and words before any value is put in, so none can add either.
func splitPipeline(source string) ([][]string, error) {
	stages := [][]string{nil}
	for _, token := range pipelineToken().FindAllString(source, -1) {
		switch token {
		case "|":
			stages = append(stages, nil)
		case `"`, "'":
			return nil, errors.New("a quote is not closed")
		default:
			word := quoted().ReplaceAllStringFunc(token, func(part string) string {
				return unescape(part[1:len(part)-1], func(c byte) bool { return c == part[0] || part[0] == '"' && strings.IndexByte("\\$`", c) >= 0 })
			})
			stages[len(stages)-1] = append(stages[len(stages)-1], word)
		}
	}
	if slices.ContainsFunc(stages, func(words []string) bool { return len(words) == 0 }) {
		return nil, errors.New("a stage is empty")
	}
	return stages, nil
}

func parseStage(words []string) (stage, error) {
	s := stage{name: words[0], options: map[string]string{}}
	kind, known := kinds()[s.name]
	if !known {
		all := slices.Sorted(maps.Keys(kinds()))
		return s, fmt.Errorf("brood does not have the stage %q%s; it has %s", s.name, config.DidYouMean(s.name, all), strings.Join(all, ", "))
	}
	for rest := words[1:]; len(rest) > 0; rest = rest[1:] {
		option, isOption := strings.CutPrefix(rest[0], "--")
		name, value, hasValue := strings.Cut(option, "=")
		switch {
		case !isOption:
			s.words = append(s.words, rest[0])
		case slices.Contains(strings.Fields(kind.flags), name):
			s.options[name] = "true"
		case !slices.Contains(strings.Fields(kind.options), name):
			return s, fmt.Errorf("brood's %s does not have the option --%s", s.name, name)
		case hasValue:
			s.options[name] = value
		case len(rest) > 1:
			s.options[name], rest = rest[1], rest[1:]
		default:
			return s, fmt.Errorf("%s --%s needs a value", s.name, name)
		}
	}
	if kind.needs == "word" && len(s.words) == 0 {
		return s, fmt.Errorf("%s needs an argument", s.name)
	} else if kind.needs != "word" && kind.needs != "" && s.options[kind.needs] == "" {
		return s, fmt.Errorf("%s needs --%s", s.name, kind.needs)
	}
	return s, nil
}

func (r *reader) pipeline(v Value, visible names) (stages []stage) {
	if v == nil {
		return nil
	}
	split, err := splitPipeline(r.template(v, visible))
	if err != nil {
		r.fault(v.Pos, "pipeline: %v", err)
	}
	for _, words := range split {
		s, err := parseStage(words)
		if err != nil {
			r.fault(v.Pos, "%v", err)
		} else if s.name == "exec" {
			r.RunsCommands = true
		} else if s.name == "openclaw.agent" || strings.HasPrefix(s.name, "llm") {
			r.noteAgent(&json5.Node{Kind: json5.String, Text: s.options["agent"], Pos: v.Pos}, s.options["model"])
		}
		stages = append(stages, s)
	}
	return stages
}

func (f *frame) runPipeline(stages []stage, input Value) (*result, error) {
	flow := items(input)
	for i, s := range stages {
		inner := f.within("|" + strconv.Itoa(i+1))
		var err error
		if s.name != "exec" { // which has its own way with values
			s, err = f.fillStage(s)
		}
		if err == nil {
			flow, err = kinds()[s.name].run(inner, s, flow)
		}
		if err != nil {
			return nil, err
		}
	}
	out := &result{}
	switch stages[len(stages)-1].name { // these two show their input when they come last
	case "json":
		shown, err := filter(list(flow), "json", nil)
		return &result{stdout: str(text(shown) + "\n"), json: list(flow)}, err
	case "table":
		out.stdout = str(table(flow))
		out.json = ParseJSON(out.stdout.Text)
		return out, nil
	}
	if len(flow) == 0 {
		out.stdout = str("")
		return out, nil
	}
	out.json = single(flow)
	out.stdout = str(text(out.json))
	if !slices.ContainsFunc(flow, func(v Value) bool { return !is(v, json5.String) }) {
		out.stdout = str(joinItems(flow, "\n", text))
	}
	return out, nil
}

func (f *frame) fillStage(s stage) (filled stage, err error) {
	filled = stage{s.name, slices.Clone(s.words), maps.Clone(s.options)}
	for i, word := range s.words {
		if filled.words[i], err = f.fill(word); err != nil {
			return filled, err
		}
	}
	for name, value := range s.options {
		if filled.options[name], err = f.fill(value); err != nil {
			return filled, err
		}
	}
	return filled, nil
}

func joinItems(vs []Value, separator string, write func(Value) string) string {
	texts := make([]string, len(vs))
	for i, v := range vs {
		texts[i] = write(v)
	}
	return strings.Join(texts, separator)
}
