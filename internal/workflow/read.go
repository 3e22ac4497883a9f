package workflow

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/json5"
)

// A reader turns one file's tree into steps, and checks what they refer to.
type reader struct {
	*loader
	name string
	args Value
	ids  map[string]bool // all in the file
}

// names are the steps and loop variables that a reference may name.
type names map[string]bool

func (r *reader) file(root Value) *file {
	f := r.fieldsOf("a workflow", root)
	r.args = cmp.Or(f.typed(json5.Object, "args"), object())
	for _, arg := range r.args.Members {
		if !absent(arg.Value) {
			declared := r.fieldsOf("the argument "+arg.Key, arg.Value)
			declared.get("default")
			declared.done(r.warn)
		}
	}
	visible := names{}
	out := &file{
		name: cmp.Or(text(f.string("name")), path.Base(r.name)), args: r.args,
		cwd: r.template(f.string("cwd"), nil), steps: r.steps(f, "steps", visible),
	}
	out.env = r.templates(f.typed(json5.Object, "env"), visible)
	if limit := f.get("cost_limit"); limit != nil {
		cost := r.fieldsOf("cost_limit", limit)
		usd, ok := numeric(cost.get("max_usd"))
		if !ok || usd <= 0 {
			r.fault(limit.Pos, "cost_limit needs a max_usd above 0")
		}
		if choice(cost, "action", "stop", "warn") == "stop" && len(r.open) == 1 {
			out.maxCost = usd
		} else {
			r.warn(limit.Pos, "this cost_limit has no effect: only the outermost one does, without action: warn")
		}
		cost.done(r.fault)
	}
	f.done(r.warn)
	return out
}

func (r *reader) stepList(f *fields, key string) []Value {
	nodes := items(f.typed(json5.Array, key))
	if len(nodes) == 0 {
		r.fault(f.node.Pos, "%s needs at least one entry", key)
	}
	return nodes
}

// steps reads a sequence, and adds each step to visible once it would have run.
func (r *reader) steps(f *fields, key string, visible names) (steps []*step) {
	for _, node := range r.stepList(f, key) {
		steps = append(steps, r.step(node, visible))
		visible[steps[len(steps)-1].id] = true
	}
	return steps
}

func (r *reader) step(node Value, visible names) *step {
	f := r.fieldsOf("a step", node)
	s := &step{
		id: strings.TrimSpace(text(f.string("id"))), stdin: r.input(f.get("stdin"), visible),
		env: r.templates(f.typed(json5.Object, "env"), visible), cwd: r.template(f.string("cwd"), nil),
		when:    r.condition(f.string("when", "condition"), visible),
		timeout: f.millis("timeout_ms", 0), onError: choice(f, "on_error", stop, goOn, skipRest), retry: r.retry(f.get("retry")),
	}
	if s.id == "" || len(s.id) > 128 || strings.ContainsFunc(s.id, func(c rune) bool { return unicode.IsControl(c) || strings.ContainsRune("/@#[", c) }) {
		r.fault(node.Pos, "a step needs an id of at most 128 bytes, without / @ # or [")
	} else if r.ids[s.id] {
		r.fault(node.Pos, "the id %q is used twice", s.id)
	}
	r.ids[s.id] = true

	var kinds []string
	for _, kind := range []struct {
		keys []string
		read func(Value)
	}{
		{[]string{"run", "command"}, func(Value) { s.run = r.command(f.string("run", "command"), visible) }},
		{[]string{"pipeline"}, func(Value) { s.pipeline = r.pipeline(f.string("pipeline"), visible) }},
		{[]string{"agent"}, func(Value) { s.agent = r.agent(f, visible) }},
		{[]string{"input"}, func(v Value) { s.input = r.inputStep(v, visible) }},
		{[]string{"workflow"}, func(Value) { s.call = r.call(f, visible) }},
		{[]string{"parallel"}, func(v Value) { s.parallel = r.parallel(v, visible) }},
		{[]string{"for_each"}, func(v Value) { s.forEach = r.forEach(f, v, visible) }},
		{[]string{"repeat"}, func(Value) { s.repeat = r.repeat(f, visible) }},
	} {
		if v := f.get(kind.keys...); v != nil {
			kinds = append(kinds, kind.keys[0])
			kind.read(v)
		}
	}
	s.approval = r.approval(f.get("approval"))
	switch {
	case len(kinds) > 1:
		r.fault(node.Pos, "a step does one thing, and this has %s", strings.Join(kinds, " and "))
	case len(kinds) == 0 && s.approval == nil:
		r.fault(node.Pos, "a step needs one of run, pipeline, agent, workflow, parallel, for_each, repeat, input and approval")
	case s.input != nil && s.approval != nil:
		r.fault(node.Pos, "an input step cannot also have an approval")
	}
	f.done(r.fault)
	return s
}

func (r *reader) retry(node Value) retry {
	f := r.fieldsOf("retry", cmp.Or(node, object()))
	defer f.done(r.fault)
	return retry{
		attempts: f.count("max", 1, 1, maxAttempts), exponential: choice(f, "backoff", "fixed", "exponential") == "exponential",
		delay: f.millis("delay_ms", 1000), maxDelay: f.millis("max_delay_ms", 30_000), jitter: truthy(f.typed(json5.Bool, "jitter")),
	}
}

func (r *reader) approval(node Value) *approval {
	switch {
	case !truthy(node):
		return nil
	case node.Kind == json5.Bool || node.Text == "required":
		return &approval{}
	case node.Kind == json5.String:
		return &approval{prompt: node}
	}
	f := r.fieldsOf("approval", node)
	defer f.done(r.fault)
	f.get("initiated_by", "initiatedBy")
	for _, v := range []Value{f.get("required_approver", "requiredApprover"), f.get("require_different_approver", "requireDifferentApprover")} {
		if truthy(v) {
			r.fault(v.Pos, "brood cannot tell approvers apart, so it cannot enforce this")
		}
	}
	return &approval{prompt: f.string("prompt"), items: f.typed(json5.Array, "items"), preview: f.string("preview")}
}

func (r *reader) schema(key string, node Value) *schema {
	if node == nil {
		return nil
	}
	s, err := newSchema(node)
	if err != nil {
		r.fault(node.Pos, "%s is not a JSON Schema: %v", key, err)
	}
	return s
}

// noteAgent records a step that runs an agent. With no id it is the workflow's own.
func (r *reader) noteAgent(id Value, model string) {
	r.RunsAgents = true
	if id == nil {
		id = &json5.Node{Kind: json5.String}
	}
	if !strings.Contains(id.Text, "$") {
		r.choices = append(r.choices, ModelChoice{Agent: id, Model: model})
	}
}

func (r *reader) agent(f *fields, visible names) *agentStep {
	id := f.string("agent")
	a := &agentStep{
		id: text(id), prompt: r.template(f.string("prompt"), visible),
		model: text(f.string("model")), thinking: text(f.string("thinking")), schema: r.schema("output_schema", f.get("output_schema")),
	}
	r.noteAgent(id, a.model)
	if strings.TrimSpace(a.prompt) == "" {
		r.fault(f.node.Pos, "an agent step needs a prompt")
	}
	return a
}

func (r *reader) inputStep(node Value, visible names) *inputStep {
	f := r.fieldsOf("input", node)
	defer f.done(r.fault)
	in := &inputStep{prompt: r.template(f.string("prompt"), visible), schema: r.schema("responseSchema", f.get("responseSchema")), defaults: f.get("defaults")}
	if in.prompt == "" || f.node.Get("responseSchema") == nil {
		r.fault(node.Pos, "input needs a prompt and a responseSchema")
	}
	return in
}

func (r *reader) call(f *fields, visible names) *callStep {
	c, target := &callStep{args: r.templates(f.typed(json5.Object, "workflow_args"), visible)}, f.string("workflow")
	if target == nil {
		return c
	}
	name := path.Join(path.Dir(r.name), target.Text)
	if path.IsAbs(target.Text) {
		name = path.Clean(target.Text)
	}
	var err error
	if strings.Contains(target.Text, "$") {
		r.fault(target.Pos, "a workflow's files are read when it starts, so this path cannot be a template")
	} else if c.file, err = r.load(name); err != nil {
		r.fault(target.Pos, "%v", err)
	}
	return c
}

func (r *reader) parallel(node Value, visible names) *parallelStep {
	f := r.fieldsOf("parallel", node)
	defer f.done(r.fault)
	p, before := &parallelStep{first: choice(f, "wait", "all", "any") == "any", timeout: f.millis("timeout_ms", 0)}, maps.Clone(visible)
	for _, branch := range r.stepList(f, "branches") {
		seen := before // no branch sees another
		if branch.Get("repeat") != nil || branch.Get("parallel") != nil {
			seen = maps.Clone(before)
		}
		p.branches = append(p.branches, r.step(branch, seen))
		visible[p.branches[len(p.branches)-1].id] = true
	}
	return p
}

func (r *reader) forEach(f *fields, over Value, visible names) *forEachStep {
	const most = 100_000
	loop := &forEachStep{
		over: r.input(over, visible), itemVar: cmp.Or(text(f.string("item_var")), "item"), indexVar: cmp.Or(text(f.string("index_var")), "index"),
		concurrency: f.count("concurrency", 1, 1, 1000), batchSize: f.count("batch_size", 1, 1, most), pause: f.millis("pause_ms", 0),
	}
	inside := maps.Clone(visible)
	inside[loop.itemVar], inside[loop.indexVar] = true, true
	// Each loop has ids of its own.
	outer := r.ids
	r.ids = maps.Clone(inside)
	loop.steps, r.ids = r.steps(f, "steps", inside), outer
	return loop
}

// roundVar counts a repeat's rounds, from 1.
const roundVar = "round"

func (r *reader) repeat(f *fields, visible names) *repeatStep {
	// A step may look at a later one: it sees the round before.
	for _, node := range items(f.node.Get("steps")) {
		visible[text(node.Get("id"))] = true
	}
	visible[roundVar] = true
	loop := &repeatStep{rounds: f.count("repeat", 1, 1, maxRounds), steps: r.steps(f, "steps", visible)}
	loop.until = r.condition(f.string("until"), visible)
	return loop
}

func (r *reader) checkReference(where json5.Pos, id, path string, visible names) {
	head, _, _ := strings.Cut(path, ".")
	if !visible[id] {
		r.fault(where, "$%s.%s names no earlier step%s", id, path, config.DidYouMean(id, slices.Sorted(maps.Keys(visible))))
	} else if !slices.Contains(resultFields, head) {
		r.fault(where, "a step has no %q: it has %s", head, strings.Join(resultFields, ", "))
	}
}

// template checks the references in a string. With no names, only arguments may stand in it.
func (r *reader) template(v Value, visible names) string {
	if v == nil {
		return ""
	}
	for _, ref := range references(v.Text) {
		head, _, _ := strings.Cut(ref.path, ".")
		where := v.Pos
		if lines := strings.Count(v.Text[:ref.start], "\n"); strings.HasSuffix(v.Text, "\n") && strings.Count(v.Text, "\n") > 1 {
			where.Line, where.Column = where.Line+1+lines, 1 // in a block of lines
		}
		switch {
		case ref.path != "" && visible != nil && slices.Contains(resultFields, head) && (visible[ref.name] || !setIn(v.Text, ref.name)):
			r.checkReference(where, ref.name, ref.path, visible)
		case ref.path != "" && visible[ref.name]:
			r.warn(where, "$%s.%s is always empty: a step has %s", ref.name, ref.path, strings.Join(resultFields, ", "))
		case ref.path == "" && r.args.Get(ref.name) == nil && !setIn(v.Text, ref.name):
			r.warn(where, "${%s} is not among the args", ref.name)
		}
	}
	return v.Text
}

// setIn guesses whether name is a shell's variable, as in $name.json for a file's name.
func setIn(script, name string) bool {
	return name == strings.ToUpper(name) || strings.Contains(script, name+"=") || strings.Contains(script, "for "+name+" ") ||
		strings.Contains(script, "read ") && strings.Contains(script, " "+name)
}

func (r *reader) templates(obj Value, visible names) Value {
	if obj == nil {
		return object()
	}
	for _, member := range obj.Members {
		if member.Value.Kind == json5.String {
			r.template(member.Value, visible)
		}
	}
	return obj
}

// input checks a stdin or a for_each: a lone reference, a template, or data.
func (r *reader) input(v Value, visible names) Value {
	if !is(v, json5.String) {
		return v
	}
	if ref, lone := loneReference(v.Text); lone {
		r.checkReference(v.Pos, ref.name, ref.path, visible)
	} else {
		r.template(v, visible)
	}
	return v
}

func (r *reader) condition(v Value, visible names) condition {
	if v == nil {
		return nil
	}
	c, err := parseCondition(v.Text, func(id, path string) { r.checkReference(v.Pos, id, path, visible) })
	if err != nil {
		r.fault(v.Pos, "%v", err)
	}
	return c
}

func (r *reader) command(v Value, visible names) string {
	r.RunsCommands = true
	script := r.template(v, visible)
	if v == nil {
		return ""
	}
	_, _, err := bindShell(script, func(ref reference) (string, bool, error) {
		return "0", ref.path == "" && r.args.Get(ref.name) != nil || ref.path != "" && visible[ref.name], nil
	})
	if err != nil {
		r.fault(v.Pos, "%v", err)
	} else if strings.TrimSpace(script) == "" {
		r.fault(v.Pos, "the command is empty")
	}
	return script
}
