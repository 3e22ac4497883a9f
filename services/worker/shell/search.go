package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// searchPrograms exit with 1 when they find nothing, and with more when they fail.
var searchPrograms = []string{"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "pgrep"}

// FoundNothing reports whether a line's exit code only says that the search at its end had no match.
func FoundNothing(line string, code int, output string) bool {
	if code != 1 || len(line) > maxJudged {
		return false
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) == 0 {
		return false
	}
	return endsInSearch(file.Stmts[len(file.Stmts)-1], output)
}

func endsInSearch(stmt *syntax.Stmt, output string) bool {
	if stmt.Negated {
		return false
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		// After &&, the code may be that of an earlier command, which would have said why it failed.
		return (cmd.Op != syntax.AndStmt || output == "") && endsInSearch(cmd.Y, output)
	case *syntax.CallExpr:
		words := cmd.Args
		if len(words) > 1 && words[0].Lit() == "git" {
			words = words[1:]
		}
		return len(words) > 0 && slices.Contains(searchPrograms, path.Base(words[0].Lit()))
	default:
		return false
	}
}
