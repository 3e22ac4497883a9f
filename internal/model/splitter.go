package model

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// fieldThinkTag names reasoning that came in the text, between tags.
const fieldThinkTag = "think_tag"

// thinkTags are the tags between which models reason.
var thinkTags = []struct{ open, close string }{
	{"<think>", "</think>"},
	{"<thinking>", "</thinking>"},
	{"<thought>", "</thought>"},
	{"<mm:think>", "</mm:think>"},
	{"<seed:think>", "</seed:think>"},
}

const (
	whitespace = " \t\r\n"
	// maxFalseCalls bounds how often one text is searched to its end for a call that turns out to be none.
	maxFalseCalls = 16
	// codeIndent is the indentation that makes a line code in Markdown.
	codeIndent = 4
)

// A splitter sorts a model's text, as it streams, into what a reader should see, reasoning between
// tags, and tool calls written as text. Servers without a parser for their model send all three as text.
//
// Markup counts only where a model would use it, and not where it would speak of it: never in a code
// fence, a tag only at the start of a line, and a call only there or after the end of a sentence.
// Text that may be the start of markup is held back. From the start of a call, all is held until flush.
type splitter struct {
	show  func(string) // may be nil
	tools *Preamble

	visible, reasoning []byte
	calls              []writtenCall

	pending    []byte // not yet sorted
	shown      int    // bytes of visible that have gone to show
	spoke      bool   // visible is more than whitespace
	closeTag   string // what ends the reasoning that is open, if any
	openTag    string // what began it
	thought    int    // where it starts in reasoning
	afterTag   bool   // whitespace is dropped until the text goes on
	holding    bool   // pending starts like a call
	falseCalls int
	// closedUnopened says that a closing tag has come with no opening one. Only the first can end reasoning.
	closedUnopened bool
	fence          fenceScanner
}

func (s *splitter) write(text string) {
	s.pending = append(s.pending, text...)
	if !s.holding {
		s.sort(false)
	}
	if s.spoke {
		s.showRest()
	}
}

// flush sorts what was held back, now that the text has ended for this reason.
func (s *splitter) flush(stop Stop) {
	s.holding = false
	s.sort(true)
	unclosed := s.reasoning[s.thought:]
	if s.closeTag != "" && stop == StopDone && bytes.HasPrefix(unclosed, []byte(" ")) {
		// A sentence that starts with the tag's name: "<think> is what it writes first."
		s.emit([]byte(s.openTag))
		s.emit(unclosed)
		s.reasoning = s.reasoning[:s.thought]
	}
	s.closeTag = ""
	if !s.spoke && len(s.calls) > 0 {
		s.visible = s.visible[:s.shown]
	}
	s.showRest()
}

func (s *splitter) showRest() {
	if s.show != nil && s.shown < len(s.visible) {
		s.show(string(s.visible[s.shown:]))
	}
	s.shown = len(s.visible)
}

func (s *splitter) emit(text []byte) {
	s.visible = append(s.visible, text...)
	s.spoke = s.spoke || len(bytes.TrimLeft(text, whitespace)) > 0
}

// sort takes from pending as much as can be decided. If the text has ended, that is all of it.
func (s *splitter) sort(ended bool) {
	rest := s.pending
	for len(rest) > 0 {
		var taken int
		if s.closeTag != "" {
			taken = s.takeReasoning(rest, ended)
		} else {
			taken = s.takeText(rest, ended)
		}
		if taken == 0 {
			break
		}
		rest = rest[taken:]
	}
	s.pending = append(s.pending[:0], rest...)
}

// takeReasoning, like the other take methods, returns how many bytes it took: 0 if it must see more.
func (s *splitter) takeReasoning(text []byte, ended bool) int {
	end := bytes.Index(text, []byte(s.closeTag))
	if end >= 0 {
		taken := end + len(s.closeTag)
		s.reasoning = append(s.reasoning, text[:end]...)
		s.closeTag = ""
		s.afterTag = true
		return taken
	}
	end = len(text)
	if !ended {
		end = max(end-len(s.closeTag), 0)
	}
	s.reasoning = append(s.reasoning, text[:end]...)
	return end
}

func (s *splitter) takeText(text []byte, ended bool) int {
	if s.afterTag {
		spaces := len(text) - len(bytes.TrimLeft(text, whitespace))
		if spaces > 0 {
			return spaces
		}
		s.afterTag = false
	}
	plain := bytes.IndexAny(text, "<[{")
	if plain < 0 {
		plain = len(text)
	}
	if plain > 0 {
		s.emit(text[:plain])
		return plain
	}
	taken, isMarkup := s.takeMarkup(text, ended)
	if isMarkup {
		return taken
	}
	s.emit(text[:1])
	return 1
}

// takeMarkup is given text that starts with a bracket.
func (s *splitter) takeMarkup(text []byte, ended bool) (taken int, isMarkup bool) {
	place := s.place()
	if place == inProse {
		return 0, false
	}
	undecided := false
	starts := func(marker string) bool {
		n := min(len(text), len(marker))
		if string(text[:n]) != marker[:n] {
			return false
		}
		undecided = undecided || n < len(marker)
		return n == len(marker)
	}
	if place == atLineStart {
		for _, tag := range thinkTags {
			if starts(tag.open) {
				s.openThought(tag.open, tag.close)
				return len(tag.open), true
			}
		}
		if len(s.reasoning) == 0 && starts(thinkTags[0].close) && s.closeUnopenedThought() {
			return len(thinkTags[0].close), true
		}
	}
	if len(s.tools.tools) == 0 || s.falseCalls >= maxFalseCalls {
		return 0, undecided && !ended
	}
	mayBeCall := !s.spoke && mayBeBareCall(text)
	for _, form := range callForms {
		mayBeCall = mayBeCall || starts(form.open)
	}
	switch {
	case mayBeCall && ended:
		return s.takeCalls(string(text))
	case mayBeCall:
		// Bare JSON may yet turn out to have another first key.
		s.holding = text[0] != '{' || len(text) > bareCallLookahead
		return 0, true
	}
	return 0, undecided && !ended
}

func (s *splitter) openThought(openTag, closeTag string) {
	s.openTag = openTag
	s.closeTag = closeTag
	s.thought = len(s.reasoning)
	if !s.spoke {
		s.visible = s.visible[:s.shown]
		s.fence = fenceScanner{}
	}
}

// closeUnopenedThought handles a template that puts the opening tag in the prompt: all
// text so far was reasoning. What has been shown of it cannot be taken back.
func (s *splitter) closeUnopenedThought() bool {
	if s.closedUnopened {
		return false
	}
	s.closedUnopened = true
	if bytes.Contains(s.visible, []byte(thinkTags[0].open)) {
		return false
	}
	s.reasoning = s.visible
	s.visible = nil
	s.shown = 0
	s.spoke = false
	s.afterTag = true
	s.fence = fenceScanner{}
	return true
}

// takeCalls is given the rest of the text, which starts like a call.
func (s *splitter) takeCalls(text string) (taken int, isMarkup bool) {
	calls, rest := readWrittenCalls(text, s.tools)
	followed := !blank(rest)
	restOfLine, _, _ := strings.Cut(rest, "\n")
	if len(calls) == 0 || followed && (s.spoke || !blank(restOfLine)) {
		s.falseCalls++
		return 0, false
	}
	// A model that writes on after its call has probably made up the result.
	for _, call := range calls {
		call.doubtful = call.doubtful || followed
		s.calls = append(s.calls, call)
	}
	s.afterTag = true
	return len(text) - len(rest), true
}

// A place is where the end of the visible text stands.
type place int

const (
	inProse place = iota // or in code
	afterSentence
	atLineStart
)

func (s *splitter) place() place {
	before := bytes.TrimRight(s.visible, " \t")
	found := inProse
	switch {
	case !s.spoke:
		return atLineStart
	case bytes.HasSuffix(before, []byte("\n")) && len(s.visible)-len(before) < codeIndent:
		found = atLineStart
	case endsSentence(before):
		found = afterSentence
	}
	if found == inProse || s.fence.inside(s.visible) {
		return inProse
	}
	return found
}

func endsSentence(text []byte) bool {
	last, _ := utf8.DecodeLastRune(text)
	return strings.ContainsRune(".!。！", last)
}

// A fenceScanner follows Markdown's code fences through a text that only grows.
type fenceScanner struct {
	searched  int // bytes in which the ends of lines have been looked for
	lineStart int
	fence     []byte // the run of backticks or tildes that opened the block, or nil outside one
}

// inside reports whether the text's last line is in a fenced block.
func (f *fenceScanner) inside(text []byte) bool {
	for {
		length := bytes.IndexByte(text[f.searched:], '\n')
		if length < 0 {
			f.searched = len(text)
			return f.fence != nil
		}
		f.searched += length + 1
		f.readLine(bytes.TrimSpace(text[f.lineStart:f.searched]))
		f.lineStart = f.searched
	}
}

func (f *fenceScanner) readLine(line []byte) {
	after := bytes.TrimLeft(line, "`~")
	run := line[:len(line)-len(after)]
	switch {
	case len(run) < len("```"):
	case f.fence == nil && !bytes.Contains(after, []byte("`")):
		f.fence = run
	case len(after) == 0 && bytes.HasPrefix(run, f.fence):
		f.fence = nil
	}
}
