package workflow

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/suggest"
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
	isAgent bool   // it starts a run
	run     func(f *frame, s stage, in []Value) ([]Value, error)
}

func stageKinds() map[string]stageKind {
	pass := stageKind{run: func(_ *frame, _ stage, in []Value) ([]Value, error) { return in, nil }}
	// A model's reply is not cached, and comes from the agent's own provider.
	llm := stageKind{
		options: "prompt model output-schema provider", flags: "refresh disable-cache", isAgent: true, run: invokeModel,
	}
	return map[string]stageKind{
		"where":           {needs: "word", run: where},
		"pick":            {needs: "word", run: pick},
		"head":            {options: "n", run: head},
		"sort":            {options: "key", flags: "desc", run: sortItems},
		"map":             {options: "wrap unwrap", run: mapItems},
		"dedupe":          {options: "key", run: dedupe},
		"groupBy":         {options: "key", needs: "key", run: groupBy},
		"template":        {options: "text", run: renderItems},
		"json":            pass,
		"table":           pass,
		"state.get":       {needs: "word", run: getState},
		"state.set":       {needs: "word", run: setState},
		"exec":            {options: "shell stdin", flags: "json", run: execStage},
		"llm.invoke":      llm,
		"llm_task.invoke": llm,
		"openclaw.agent": {
			options: "agent prompt message model thinking timeout", needs: "agent", isAgent: true, run: invokeAgent,
		},
	}
}

// kinds is built on first use, which keeps it out of every command's start.
var kinds = sync.OnceValue(stageKinds)

var (
	pipelineToken = lazyRegexp(`(?s)(?:[^\s|"']|` + quotedPattern + `)+|\S`)
	quoted        = lazyRegexp(`(?s)` + quotedPattern)
)

const quotedPattern = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// unquote removes a string's quotes, and the backslashes that a shell would.
func unquote(part string) string {
	quote := part[0]
	return unescape(part[1:len(part)-1], func(c byte) bool {
		return c == quote || quote == '"' && strings.IndexByte("\\$`", c) >= 0
	})
}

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
			word := quoted().ReplaceAllStringFunc(token, unquote)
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
		advice := suggest.DidYouMean(s.name, all)
		return s, fmt.Errorf("brood does not have the stage %q%s; it has %s", s.name, advice, strings.Join(all, ", "))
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
			rest = rest[1:]
			s.options[name] = rest[0]
		default:
			return s, fmt.Errorf("%s --%s needs a value", s.name, name)
		}
	}
	if kind.needs == "word" && len(s.words) == 0 {
		return s, fmt.Errorf("%s needs an argument", s.name)
	}
	if kind.needs != "word" && kind.needs != "" && s.options[kind.needs] == "" {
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
		switch {
		case err != nil:
			r.fault(v.Pos, "%v", err)
		case s.name == "exec":
			r.RunsCommands = true
		case kinds()[s.name].isAgent:
			r.noteAgent(&json5.Node{Kind: json5.String, Text: s.options["agent"], Pos: v.Pos}, s.options["model"])
		}
		stages = append(stages, s)
	}
	return stages
}

func (f *frame) runPipeline(stages []stage, input Value) (*result, error) {
	flow := items(input)
	for i, s := range stages {
		filled, err := f.fillStage(s)
		if err != nil {
			return nil, err
		}
		flow, err = kinds()[s.name].run(f.within("|"+strconv.Itoa(i+1)), filled, flow)
		if err != nil {
			return nil, err
		}
	}
	return pipelineResult(stages[len(stages)-1].name, flow)
}

// pipelineResult shows the items that the last stage gave. The stages json and table matter only here.
func pipelineResult(lastStage string, flow []Value) (*result, error) {
	isNotString := func(v Value) bool { return !is(v, json5.String) }
	switch {
	case lastStage == "json":
		shown, err := filter(list(flow), "json", nil)
		return &result{stdout: str(text(shown) + "\n"), json: list(flow)}, err
	case lastStage == "table":
		return resultOf(str(table(flow))), nil
	case len(flow) == 0:
		return &result{stdout: str("")}, nil
	case slices.ContainsFunc(flow, isNotString):
		return &result{stdout: str(text(single(flow))), json: single(flow)}, nil
	default:
		return &result{stdout: str(joinItems(flow, "\n", text)), json: single(flow)}, nil
	}
}

func (f *frame) fillStage(s stage) (stage, error) {
	if s.name == "exec" { // its values must reach the shell as variables
		return s, nil
	}
	filled := stage{name: s.name, options: map[string]string{}}
	for _, template := range s.words {
		word, err := f.fill(template)
		if err != nil {
			return stage{}, err
		}
		filled.words = append(filled.words, word)
	}
	for name, template := range s.options {
		value, err := f.fill(template)
		if err != nil {
			return stage{}, err
		}
		filled.options[name] = value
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
