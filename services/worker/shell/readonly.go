package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// readers have no option that writes a file.
	readers = []string{
		"cat", "cd", "cut", "date", "diff", "du", "echo", "egrep", "grep", "head", "jq", "ls", "printf", "pwd", "rg",
		"sleep", "stat", "tail", "test", "tr", "true", "wc", "which",
	}
	gitReaders = []string{"blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"}
)

// OnlyReads reports whether a line plainly writes no file. It is a guess that saves work, and no guard.
func OnlyReads(line string) bool {
	if len(line) > maxJudged {
		return false
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(line), "")
	if err != nil {
		return false
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Redirect:
			target := node.Word.Lit()
			if node.Op != syntax.RdrIn && target != "/dev/null" && (node.Op != syntax.DplOut || target != "1") {
				return false
			}
		case *syntax.CallExpr:
			if len(node.Args) > 0 && !isReader(node.Args) {
				return false
			}
		}
	}
	return true
}

func isReader(words []*syntax.Word) bool {
	if words[0].Lit() != "git" || len(words) == 1 {
		return slices.Contains(readers, words[0].Lit())
	}
	namesOutput := func(word *syntax.Word) bool {
		start, isPlain := word.Parts[0].(*syntax.Lit)
		return isPlain && strings.HasPrefix(start.Value, "--output")
	}
	return slices.Contains(gitReaders, words[1].Lit()) && !slices.ContainsFunc(words, namesOutput)
}
