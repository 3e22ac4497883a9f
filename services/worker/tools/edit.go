package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/brood-agents/brood/internal/policy"
)

const maxEdits = 1000

var _ = register(&Tool{
	Name:        string(policy.Edit),
	Description: "Replace exact text in a file. All edits apply, or none.",
	params: params{
		pathParam,
		{name: "edits", kind: aList, required: true, about: "None may overlap", fields: params{
			oldTextParam.demanded("Text that occurs exactly once in the file as it is now"),
			newTextParam.demanded("What replaces it"),
			replaceAllParam,
		}},
		// Models also write one edit with no list around it.
		oldTextParam, newTextParam, replaceAllParam, remark,
	},
	UsesFolder: true,
	Prepare:    typed(prepareEdit),
})

var (
	oldTextParam = param{name: "oldText", kind: aString, aliases: []string{"oldString", "oldStr"}}
	newTextParam = param{
		name: "newText", kind: aString, aliases: []string{"newString", "newStr"}, keepsEmpty: true,
	}
	replaceAllParam = param{
		name: "replaceAll", harmless: []string{"false"},
		refusal: "give one edit for each place, with the text around it",
	}
)

type replacement struct {
	OldText string
	NewText *string
}

func (r replacement) isEmpty() bool { return r.OldText == "" && (r.NewText == nil || *r.NewText == "") }

type editArgs struct {
	fileArg
	replacement
	Edits []replacement
}

func prepareEdit(_ context.Context, env *Env, args editArgs) (*Call, error) {
	edits := args.Edits
	isLoneEdit := func(edit replacement) bool { return reflect.DeepEqual(edit, args.replacement) }
	if !args.isEmpty() && !slices.ContainsFunc(edits, isLoneEdit) {
		edits = append(edits, args.replacement)
	}
	if len(edits) == 0 || len(edits) > maxEdits {
		return nil, fmt.Errorf("edits must list 1 to %d pairs of oldText and newText", maxEdits)
	}
	for i, edit := range edits {
		if edit.OldText == "" || edit.NewText == nil {
			return nil, fmt.Errorf("edit %d needs an oldText that is not empty, and a newText", i+1)
		}
	}
	return env.changeCall(args.fileArg, "Edited "+args.Path+".", func(file fileState) (fileState, error) {
		if file.missing != nil {
			return file, file.missing
		}
		text, err := applyEdits(string(file.content), edits)
		if err != nil {
			return file, fmt.Errorf("%s is unchanged: %w", args.Path, err)
		}
		file.content = []byte(text)
		return file, nil
	})
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// A span is what one edit replaces, and with what.
type span struct {
	number, start, end int
	newText            string
}

var (
	errNoPlace    = errors.New("is not in it; read it again and copy the text exactly")
	errManyPlaces = errors.New("occurs more than once; include more of the text around it")
)

func onlyPlace(text, wanted string) (int, error) {
	start := strings.Index(text, wanted)
	switch {
	case start < 0:
		return 0, errNoPlace
	case strings.Contains(text[start+1:], wanted):
		return 0, errManyPlaces
	default:
		return start, nil
	}
}

// applyEdits matches with either line ending, and loosely where there is no exact match.
// It leaves all other bytes as they are, and gives new lines the file's usual ending.
func applyEdits(original string, edits []replacement) (string, error) {
	if strings.ContainsRune(original, 0) {
		return "", errors.New("it is binary or UTF-16, and edit handles only UTF-8")
	}
	text := withLF(original)
	loose := sync.OnceValue(func() looseText { return loosen(text) })
	spans := make([]span, len(edits))
	for i, edit := range edits {
		oldText, newText := withLF(edit.OldText), withLF(*edit.NewText)
		start, err := onlyPlace(text, oldText)
		spans[i] = span{start: start, end: start + len(oldText), newText: newText}
		if errors.Is(err, errNoPlace) {
			spans[i], err = loose().find(oldText, newText)
		}
		if err != nil {
			return "", fmt.Errorf("the oldText of edit %d %w", i+1, err)
		}
		spans[i].number = i
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	ending := "\n"
	if crlfs := len(original) - len(text); 2*crlfs > strings.Count(text, "\n") {
		ending = "\r\n"
	}
	var result strings.Builder
	// The spans are places in text. advance moves on in both texts, and returns what it passed of the original.
	inText, inOriginal := 0, 0
	advance := func(to int) (passed string) {
		from := inOriginal
		for ; inText < to; inText, inOriginal = inText+1, inOriginal+1 {
			if strings.HasPrefix(original[inOriginal:], "\r\n") {
				inOriginal++
			}
		}
		return original[from:inOriginal]
	}
	for i, s := range spans {
		if s.start < inText {
			return "", fmt.Errorf("edits %d and %d overlap", spans[i-1].number+1, s.number+1)
		}
		result.WriteString(advance(s.start))
		result.WriteString(strings.ReplaceAll(s.newText, "\n", ending))
		advance(s.end)
	}
	return result.String() + original[inOriginal:], nil
}
