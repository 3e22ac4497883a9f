package workflow

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/brood-agents/brood/internal/json5"
	"github.com/brood-agents/brood/internal/schema"
	"github.com/brood-agents/brood/internal/suggest"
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
			declared.done()
		}
	}
	visible := names{}
	out := &file{args: r.args}
	out.name = cmp.Or(text(f.string("name")), path.Base(r.name))
	out.cwd = r.template(f.string("cwd"), nil)
	out.steps = r.steps(f, "steps", visible)
	out.env = r.templates(f.typed(json5.Object, "env"), visible)
	out.maxCost = r.costLimit(f.get("cost_limit"))
	f.done()
	return out
}

// costLimit returns zero unless the limit is one that stops the workflow.
func (r *reader) costLimit(node Value) float64 {
	if node == nil {
		return 0
	}
	f := r.fieldsOf("cost_limit", node)
	defer f.done()
	usd, isNumber := numeric(f.get("max_usd"))
	if !isNumber || usd <= 0 {
		r.fault(node.Pos, "cost_limit needs a max_usd above 0")
	}
	isOutermost := len(r.open) == 1
	if choice(f, "action", "stop", "warn") != "stop" || !isOutermost {
		r.warn(node.Pos, "this cost_limit has no effect: only the outermost one does, without action: warn")
		return 0
	}
	return usd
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
		s := r.step(node, visible)
		steps = append(steps, s)
		visible[s.id] = true
	}
	return steps
}

func (r *reader) step(node Value, visible names) *step {
	f := r.fieldsOf("a step", node)
	s := &step{
		id:      strings.TrimSpace(text(f.string("id"))),
		stdin:   r.input(f.get("stdin"), visible),
		env:     r.templates(f.typed(json5.Object, "env"), visible),
		cwd:     r.template(f.string("cwd"), nil),
		when:    r.condition(f.string("when", "condition"), visible),
		timeout: f.millis("timeout_ms", 0),
		onError: choice(f, "on_error", stop, goOn, skipRest),
		retry:   r.retry(f.get("retry")),
	}
	r.claimID(s.id, node.Pos)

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
		r.fault(node.Pos,
			"a step needs one of run, pipeline, agent, workflow, parallel, for_each, repeat, input and approval")
	case s.input != nil && s.approval != nil:
		r.fault(node.Pos, "an input step cannot also have an approval")
	}
	f.done()
	s.agentRuns = runsOfStep(s)
	return s
}

// claimID checks a step's id, which may have none of the marks that separate the parts of an operation's key.
func (r *reader) claimID(id string, where json5.Pos) {
	switch {
	case id == "" || len(id) > 128 || strings.ContainsAny(id, "/@#[") || strings.ContainsFunc(id, unicode.IsControl):
		r.fault(where, "a step needs an id of at most 128 bytes, without / @ # or [")
	case r.ids[id]:
		r.fault(where, "the id %q is used twice", id)
	}
	r.ids[id] = true
}

func (r *reader) retry(node Value) retry {
	f := r.fieldsOf("retry", cmp.Or(node, object()))
	defer f.done()
	return retry{
		attempts:    f.count("max", 1, 1, maxAttempts),
		exponential: choice(f, "backoff", "fixed", "exponential") == "exponential",
		delay:       f.millis("delay_ms", 1000),
		maxDelay:    f.millis("max_delay_ms", 30_000),
		jitter:      truthy(f.typed(json5.Bool, "jitter")),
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
	defer f.done()
	f.get("initiated_by")
	for _, v := range []Value{
		f.get("required_approver"),
		f.get("require_different_approver"),
	} {
		if truthy(v) {
			r.fault(v.Pos, "brood cannot tell approvers apart, so it cannot enforce this")
		}
	}
	return &approval{prompt: f.string("prompt"), items: f.typed(json5.Array, "items"), preview: f.string("preview")}
}

func (r *reader) schema(key string, node Value) Value {
	if node == nil {
		return nil
	}
	if _, err := schema.Compile(Encode(node)); err != nil {
		r.fault(node.Pos, "%s is not a JSON Schema: %v", key, err)
	}
	return node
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
		id:       text(id),
		prompt:   r.template(f.string("prompt"), visible),
		model:    text(f.string("model")),
		thinking: text(f.string("thinking")),
		schema:   r.schema("output_schema", f.get("output_schema")),
	}
	r.noteAgent(id, a.model)
	if strings.TrimSpace(a.prompt) == "" {
		r.fault(f.node.Pos, "an agent step needs a prompt")
	}
	return a
}

func (r *reader) inputStep(node Value, visible names) *inputStep {
	f := r.fieldsOf("input", node)
	defer f.done()
	in := &inputStep{
		prompt:   r.template(f.string("prompt"), visible),
		schema:   r.schema("responseSchema", f.get("responseSchema")),
		defaults: f.get("defaults"),
	}
	if in.prompt == "" || f.node.Get("responseSchema") == nil {
		r.fault(node.Pos, "input needs a prompt and a responseSchema")
	}
	return in
}

func (r *reader) call(f *fields, visible names) *callStep {
	c := &callStep{args: r.templates(f.typed(json5.Object, "workflow_args"), visible)}
	target := f.string("workflow")
	if target == nil {
		return c
	}
	if strings.Contains(target.Text, "$") {
		r.fault(target.Pos, "a workflow's files are read when it starts, so this path cannot be a template")
		return c
	}
	name := path.Join(path.Dir(r.name), target.Text)
	if path.IsAbs(target.Text) {
		name = path.Clean(target.Text)
	}
	called, err := r.load(name)
	if err != nil {
		r.fault(target.Pos, "%v", err)
	}
	c.file = called
	return c
}

func (r *reader) parallel(node Value, visible names) *parallelStep {
	f := r.fieldsOf("parallel", node)
	defer f.done()
	p := &parallelStep{waitAny: choice(f, "wait", "all", "any") == "any", timeout: f.millis("timeout_ms", 0)}
	before := maps.Clone(visible) // no branch sees another
	for _, node := range r.stepList(f, "branches") {
		seen := before
		if peek(node, "repeat") != nil || peek(node, "parallel") != nil { // these add names of their own
			seen = maps.Clone(before)
		}
		branch := r.step(node, seen)
		p.branches = append(p.branches, branch)
		visible[branch.id] = true
	}
	return p
}

func (r *reader) forEach(f *fields, over Value, visible names) *forEachStep {
	loop := &forEachStep{
		over:        r.input(over, visible),
		itemVar:     cmp.Or(text(f.string("item_var")), "item"),
		indexVar:    cmp.Or(text(f.string("index_var")), "index"),
		concurrency: f.count("concurrency", 1, 1, 1000),
		batchSize:   f.count("batch_size", 1, 1, 100_000),
		pause:       f.millis("pause_ms", 0),
	}
	inside := maps.Clone(visible)
	inside[loop.itemVar] = true
	inside[loop.indexVar] = true
	// Each loop has ids of its own.
	outerIDs := r.ids
	r.ids = maps.Clone(inside)
	loop.steps = r.steps(f, "steps", inside)
	r.ids = outerIDs
	return loop
}

// roundVar counts a repeat's rounds, from 1.
const roundVar = "round"

func (r *reader) repeat(f *fields, visible names) *repeatStep {
	// A step may look at a later one: it sees the round before.
	for _, node := range items(f.get("steps")) {
		visible[text(peek(node, "id"))] = true
	}
	visible[roundVar] = true
	lessons := f.get("lessons")
	if lessons != nil {
		visible[lessonsVar] = true
	}
	loop := &repeatStep{rounds: f.count("repeat", 1, 1, maxRounds), steps: r.steps(f, "steps", visible)}
	loop.until = r.condition(f.string("until"), visible)
	if lessons != nil {
		loop.lessons = r.lessonRule(f, lessons, visible)
	}
	return loop
}

func (r *reader) checkReference(where json5.Pos, id, path string, visible names) {
	head, _, _ := strings.Cut(path, ".")
	if !visible[id] {
		advice := suggest.DidYouMean(id, slices.Sorted(maps.Keys(visible)))
		r.fault(where, "$%s.%s names no earlier step%s", id, path, advice)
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
		where := positionIn(v, ref.start)
		if ref.path == "" {
			if r.args.Get(ref.name) == nil && !isShellVariable(v.Text, ref.name) {
				r.warn(where, "${%s} is not among the args", ref.name)
			}
			continue
		}
		head, _, _ := strings.Cut(ref.path, ".")
		isField := slices.Contains(resultFields, head)
		switch {
		case isField && visible != nil && (visible[ref.name] || !isShellVariable(v.Text, ref.name)):
			r.checkReference(where, ref.name, ref.path, visible)
		case visible[ref.name]:
			r.warn(where, "$%s.%s is always empty: a step has %s", ref.name, ref.path, strings.Join(resultFields, ", "))
		}
	}
	return v.Text
}

// positionIn returns the line of a byte in a YAML block of lines. For any other string it returns its start.
func positionIn(v Value, offset int) json5.Pos {
	where := v.Pos
	if strings.HasSuffix(v.Text, "\n") && strings.Count(v.Text, "\n") > 1 {
		where.Line += 1 + strings.Count(v.Text[:offset], "\n")
		where.Column = 1
	}
	return where
}

// isShellVariable guesses whether a script means its own variable by a name, as in $name.json for a file's name.
func isShellVariable(script, name string) bool {
	return name == strings.ToUpper(name) ||
		strings.Contains(script, name+"=") ||
		strings.Contains(script, "for "+name+" ") ||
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
		if ref.path == "" {
			return "0", r.args.Get(ref.name) != nil, nil
		}
		return "0", visible[ref.name], nil
	})
	if err != nil {
		r.fault(v.Pos, "%v", err)
	} else if strings.TrimSpace(script) == "" {
		r.fault(v.Pos, "the command is empty")
	}
	return script
}
