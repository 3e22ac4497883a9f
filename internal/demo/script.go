package demo

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/scripted"
)

// The script keeps nothing between calls. Each role knows only its own trade and
// what its request holds, so the result comes out right only if brood passes it all on.

// The first words of each sub-agent's task.
const (
	askGlossary    = "Draw up a glossary"
	askTranslation = "Translate the text into "
	askReview      = "Check that each translation"
)

// terms are the words of the text that a glossary settles.
var terms = [...]string{"run", "step", "worker"}

type language struct {
	name     string
	words    [len(terms)]string // known to the glossary's author alone
	sentence string             // known to the translator, with a gap for each term
	takes    time.Duration      // to translate; they differ, so that results come in no set order
}

var languages = [...]language{
	{
		name:  "French",
		words: [...]string{"exécution", "étape", "processus"},
		sentence: "Chaque {run} est enregistrée après chaque {step}. " +
			"Si un {worker} échoue, l'{run} continue sur un autre {worker}.",
		takes: 600 * time.Millisecond,
	},
	{
		name:  "German",
		words: [...]string{"Lauf", "Schritt", "Prozess"},
		sentence: "Jeder {run} wird nach jedem {step} gespeichert. " +
			"Fällt ein {worker} aus, geht der {run} in einem anderen {worker} weiter.",
		takes: 990 * time.Millisecond,
	},
	{
		name:  "Spanish",
		words: [...]string{"ejecución", "paso", "proceso"},
		sentence: "Cada {run} se guarda tras cada {step}. " +
			"Si un {worker} falla, la {run} continúa en otro {worker}.",
		takes: 730 * time.Millisecond,
	},
	{
		name:  "Italian",
		words: [...]string{"esecuzione", "passaggio", "processo"},
		sentence: "Ogni {run} viene salvata dopo ogni {step}. " +
			"Se un {worker} si arresta, l'{run} continua in un altro {worker}.",
		takes: 1120 * time.Millisecond,
	},
	{
		name:  "Japanese",
		words: [...]string{"実行", "ステップ", "ワーカー"},
		sentence: "各{run}は{step}ごとに保存されます。" +
			"{worker}が停止しても、{run}は別の{worker}で続行されます。",
		takes: 860 * time.Millisecond,
	},
}

func script(call *scripted.Call) scripted.Response {
	task := call.Task()
	switch {
	case strings.Contains(task, askGlossary):
		return drawUpGlossary(task)
	case strings.Contains(task, askReview):
		return review(task)
	}
	for _, l := range languages {
		if strings.Contains(task, askTranslation+l.name) {
			return translate(task, l)
		}
	}
	return lead(call)
}

func lead(call *scripted.Call) scripted.Response {
	results := resultsIn(call)
	text := "Text: " + field(call.Task(), "Text")
	var names, translations []string
	for _, l := range languages {
		names = append(names, l.name)
		translation := results[l.name]
		if translation != "" {
			translations = append(translations, l.name+": "+translation)
		}
	}
	glossary := results["glossary"]
	all := strings.Join(translations, "\n")
	var calls []scripted.ToolCall
	stage := call.Replies()
	switch {
	case stage == 0:
		ask := askGlossary + " of this text's terms in " + strings.Join(names, ", ") + "."
		calls = append(calls, spawn("glossary", ask, text))
	case stage == 1 && glossary != "":
		for _, name := range names {
			calls = append(calls, spawn(name, askTranslation+name+", with the glossary's words.", text, glossary))
		}
	case stage == 2 && len(translations) == len(languages):
		calls = append(calls, spawn("review", askReview+" uses the glossary's words.", glossary, all))
	case stage == 3 && results["review"] != "":
		return say(all+"\n\nReview: "+results["review"], 150*time.Millisecond)
	default:
		return failCall("the lead lacks a result of stage %d", stage)
	}
	return scripted.Use(append(calls, scripted.Yield())...)
}

func drawUpGlossary(task string) scripted.Response {
	var lines []string
	for _, l := range languages {
		for i, term := range terms {
			if strings.Contains(task, l.name) && strings.Contains(field(task, "Text"), term) {
				lines = append(lines, entry(term, l)+": "+l.words[i])
			}
		}
	}
	return say(strings.Join(lines, "\n"), 400*time.Millisecond)
}

func translate(task string, l language) scripted.Response {
	sentence := l.sentence
	for _, term := range terms {
		word := field(task, entry(term, l))
		if word == "" {
			return failCall("the translator was not given %s", entry(term, l))
		}
		sentence = strings.ReplaceAll(sentence, "{"+term+"}", word)
	}
	return say(sentence, l.takes)
}

func review(task string) scripted.Response {
	var faults []string
	for _, l := range languages {
		for _, term := range terms {
			word := field(task, entry(term, l))
			if word == "" || !strings.Contains(field(task, l.name), word) {
				faults = append(faults, entry(term, l))
			}
		}
	}
	verdict := fmt.Sprintf("All %d translations use the glossary's %d terms.", len(languages), len(terms))
	if len(faults) > 0 {
		verdict = "Not as in the glossary: " + strings.Join(faults, ", ") + "."
	}
	return say(verdict, 400*time.Millisecond)
}

// entry is the name of a glossary's line.
func entry(term string, l language) string { return term + " in " + l.name }

// field returns the rest of the last line that starts with "name: ".
func field(text, name string) (value string) {
	for line := range strings.Lines(text) {
		rest, ok := strings.CutPrefix(line, name+": ")
		if ok {
			value = strings.TrimSpace(rest)
		}
	}
	return value
}

var goodResult = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)<child_result id="\w*" task="([^"]*)" status="ok">(.*?)</child_result>`)
})

// resultsIn returns the replies of the children that ended well, by label.
func resultsIn(call *scripted.Call) map[string]string {
	results := map[string]string{}
	for _, match := range goodResult().FindAllStringSubmatch(call.Text(), -1) {
		results[match[1]] = strings.TrimSpace(match[2])
	}
	return results
}

func spawn(label string, paragraphs ...string) scripted.ToolCall {
	child := struct {
		Label string `json:"label"`
		Task  string `json:"task"`
	}{label, strings.Join(paragraphs, "\n\n")}
	arguments, _ := json.Marshal(child) // strings cannot fail
	return scripted.Tool("sessions_spawn", string(arguments))
}

// say streams text over about this long, so that there is something to watch.
func say(text string, takes time.Duration) scripted.Response {
	return scripted.Response{Text: text, Pace: takes / time.Duration(strings.Count(text, " ")+1)}
}

// failCall fails the call in a way that is not retried.
func failCall(format string, args ...any) scripted.Response {
	return scripted.Fail(http.StatusBadRequest, fmt.Sprintf(format, args...))
}
