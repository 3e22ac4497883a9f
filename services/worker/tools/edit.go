package tools

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/textedit"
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
	checked := make([]textedit.Edit, len(edits))
	for i, edit := range edits {
		if edit.OldText == "" || edit.NewText == nil {
			return nil, fmt.Errorf("edit %d needs an oldText that is not empty, and a newText", i+1)
		}
		checked[i] = textedit.Edit{OldText: edit.OldText, NewText: *edit.NewText}
	}
	return env.changeCall(args.fileArg, "Edited "+args.Path+".", func(file fileState) (fileState, error) {
		if file.missing != nil {
			return file, file.missing
		}
		text, err := textedit.Apply(string(file.content), checked)
		if err != nil {
			return file, fmt.Errorf("%s is unchanged: %w", args.Path, err)
		}
		file.content = []byte(text)
		return file, nil
	})
}
