package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/brood-agents/brood/bench/provider"
	"github.com/brood-agents/brood/internal/scripted"
)

// Sizes in tokens.
const (
	briefTokens      = 6000
	backgroundTokens = 5000
	sourceTokens     = 3000
	resultTokens     = 400
	reportTokens     = 800
	summaryTokens    = 1000
	questionTokens   = 2000
)

// A job is what a lead is asked to do. The model knows how far it has got only from the names at the ends of the
// texts in its prompt. So it reads again what brood has left out, and pays for that.
type job struct {
	background int // files that the lead first reads, all at once
	sources    int // files that it then reads one by one
	rounds     int
	children   int // in each round; each reads two files in turn
	fork       bool
	childDelay time.Duration // of each of a child's three calls
}

var (
	endPattern  = regexp.MustCompile(`END OF ([\w-]+)`)
	partPattern = regexp.MustCompile(`Do part ([\d-]+) of the brief`)
)

// textOf makes a text that shares no start with another, and that ends in its name.
func textOf(name string, tokens int) string {
	end := "\nEND OF " + name
	line := strings.Repeat("Here stands more of "+name+". ", 8) + "\n"
	size := tokens*provider.BytesPerToken - len(end)
	return strings.Repeat(line, size/len(line)+1)[:size] + end
}

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, "-", i)
	}
	return names
}

func (j job) parts(round int) []string  { return numbered(fmt.Sprint(round), j.children) }
func (j job) backgroundFiles() []string { return numbered("background", j.background) }
func (j job) sourceFiles() []string     { return numbered("source", j.sources) }
func filesOfPart(part string) []string  { return numbered("input-"+part, 2) }

func (j job) writeWorkspace(dir string) {
	write := func(tokens int, names ...string) {
		for _, name := range names {
			check(os.WriteFile(filepath.Join(dir, name+".md"), []byte(textOf(name, tokens)), 0o600))
		}
	}
	write(briefTokens, "AGENTS")
	write(backgroundTokens, j.backgroundFiles()...)
	write(sourceTokens, j.sourceFiles()...)
	for round := range j.rounds {
		for _, part := range j.parts(round) {
			write(sourceTokens, filesOfPart(part)...)
		}
	}
}

// seenTexts has the names of those whose ends are in a prompt.
type seenTexts []string

func seenIn(call *scripted.Call) (seen seenTexts) {
	for _, match := range endPattern.FindAllStringSubmatch(call.Text(), -1) {
		seen = append(seen, match[1])
	}
	return seen
}

func (s seenTexts) has(name string) bool { return slices.Contains(s, name) }

// reads are the calls for those files that have not been seen.
func (s seenTexts) reads(files []string) (calls []scripted.ToolCall) {
	for _, name := range slices.DeleteFunc(slices.Clone(files), s.has) {
		calls = append(calls, scripted.Tool("read", `{"path":"`+name+`.md"}`))
	}
	return calls
}

// after returns the files that follow the last one seen. Earlier ones may have been cleared or summarised.
func (s seenTexts) after(files []string) []string {
	for i, name := range slices.Backward(files) {
		if s.has(name) {
			return files[i+1:]
		}
	}
	return files
}

// partOf returns the part that a child is to do, or nothing if the call is not a child's.
func partOf(call *scripted.Call) string {
	for _, m := range call.Messages {
		if match := partPattern.FindStringSubmatch(m.Text); match != nil && m.Role == scripted.RoleUser {
			return match[1]
		}
	}
	return ""
}

func (j job) play(call *scripted.Call) provider.Reply {
	seen := seenIn(call)
	var reply provider.Reply
	switch part := partOf(call); {
	case call.MaxTokens == 1: // a keep-alive
		reply.Response = scripted.Response{Text: "I", Finish: scripted.FinishLength}
	case len(call.Tools) == 0 || strings.Contains(call.Last(), "Summarize the conversation"):
		reply.Text = textOf(seen[len(seen)-1], summaryTokens)
	case !strings.Contains(call.System, textOf("AGENTS", briefTokens)):
		reply.Text = "The brief is missing."
	case seen.has("question"):
		reply.Text = "Here is the answer."
	case part != "":
		reply.Response = j.playChild(part, seen)
		reply.Delay = j.childDelay
	default:
		reply.Response = j.playLead(call, seen)
	}
	return reply
}

func (j job) playChild(part string, seen seenTexts) scripted.Response {
	if reads := seen.reads(j.backgroundFiles()); j.fork && len(reads) > 0 {
		return scripted.Use(reads...)
	}
	if reads := seen.reads(filesOfPart(part)); len(reads) > 0 {
		return scripted.Use(reads[0])
	}
	return scripted.Say(textOf("result-"+part, resultTokens))
}

func (j job) playLead(call *scripted.Call, seen seenTexts) scripted.Response {
	if reads := seen.reads(j.backgroundFiles()); len(reads) > 0 {
		return scripted.Use(reads...)
	}
	if reads := seen.reads(seen.after(j.sourceFiles())); len(reads) > 0 {
		return scripted.Use(reads[0])
	}
	lacksResult := func(part string) bool { return !seen.has("result-" + part) }
	for round := range j.rounds {
		parts := j.parts(round)
		switch {
		case !strings.Contains(string(call.Body), taskOfPart(parts[0])):
			return scripted.Use(j.spawns(parts)...)
		case !slices.ContainsFunc(parts, lacksResult):
		case call.Messages[len(call.Messages)-1].Role == scripted.RoleTool:
			return scripted.Use(scripted.Yield())
		default: // It does not replace a child that has failed.
			return scripted.Say("Results are missing.")
		}
	}
	return scripted.Say(textOf("report", reportTokens))
}

func taskOfPart(part string) string { return "Do part " + part + " of the brief." }

func (j job) spawns(parts []string) (calls []scripted.ToolCall) {
	for _, part := range parts {
		arguments := fmt.Sprintf(`"task":%q,"label":"part %s"`, taskOfPart(part), part)
		if j.fork {
			arguments += `,"context":"fork"`
		}
		calls = append(calls, scripted.Tool("sessions_spawn", "{"+arguments+"}"))
	}
	return calls
}
