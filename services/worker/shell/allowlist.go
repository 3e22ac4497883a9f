package shell

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/brood-agents/brood/internal/glob"
)

// maxJudged bounds the parser's recursion. A longer line is a script, and not on any list.
const maxJudged = 16_000

var (
	errNotPlain = errors.New("it uses more than plain commands joined by |, &&, || or ;")
	errExpands  = errors.New("it has an expansion, a substitution or an escape")
)

var harmlessRedirects = []string{
	"2>&1", ">&2", "1>&2", ">/dev/null", "1>/dev/null", "2>/dev/null", "&>/dev/null", "</dev/null",
}

// Allowed checks a command that starts in dir against the allow list and the
// safe programs. It returns the line to run in its place, which names each
// program by the path that was judged, so no builtin or later lookup can stand
// in for it. The error says why the command is not allowed.
func (s *Shell) Allowed(c Command, dir string) (string, error) {
	if len(c.Env) > 0 {
		return "", errors.New("it sets environment variables")
	}
	if len(c.Line) > maxJudged {
		return "", fmt.Errorf("it is longer than %d bytes", maxJudged)
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(c.Line), "")
	if err != nil {
		return "", fmt.Errorf("it cannot be parsed: %w", err)
	}
	lines := make([]string, len(file.Stmts))
	for i, stmt := range file.Stmts {
		lines[i], err = s.statement(stmt, dir)
		if err != nil {
			return "", err
		}
	}
	return strings.Join(lines, "\n"), nil
}

// statement writes a statement anew from the parts that it knows, so the shell cannot read it differently.
func (s *Shell) statement(stmt *syntax.Stmt, dir string) (line string, err error) {
	if stmt.Background || stmt.Coprocess || stmt.Negated {
		return "", errNotPlain
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		line, err = s.pair(cmd, dir)
	case *syntax.CallExpr:
		line, err = s.call(cmd, dir)
	default:
		err = errNotPlain
	}
	if err != nil {
		return "", err
	}
	for _, redirect := range stmt.Redirs {
		text := redirect.Op.String() + redirect.Word.Lit()
		if redirect.N != nil {
			text = redirect.N.Value + text
		}
		if !slices.Contains(harmlessRedirects, text) {
			return "", errors.New("it redirects to or from a file")
		}
		line += " " + text
	}
	return line, nil
}

// pair judges two statements that |, && or || joins.
func (s *Shell) pair(cmd *syntax.BinaryCmd, dir string) (string, error) {
	left, err := s.statement(cmd.X, dir)
	if err != nil {
		return "", err
	}
	right, err := s.statement(cmd.Y, dir)
	if err != nil {
		return "", err
	}
	return left + " " + cmd.Op.String() + " " + right, nil
}

func (s *Shell) call(call *syntax.CallExpr, dir string) (string, error) {
	if len(call.Assigns) > 0 {
		return "", errors.New("it sets a variable")
	}
	var values, sources []string
	hasGlob := false
	for _, arg := range call.Args {
		w, err := readWord(arg)
		if err != nil {
			return "", err
		}
		values = append(values, w.value)
		sources = append(sources, w.source)
		hasGlob = hasGlob || w.glob
	}
	program, onPath := s.find(values[0], dir)
	if program == "" {
		return "", fmt.Errorf("%q is not a program", values[0])
	}
	// A name stands only for the program on the PATH, and only if the agent cannot have put it there.
	name := filepath.Base(program)
	planted := s.Workspace.Reach().Owns(program)
	nameCounts := onPath && !planted
	isSafe := nameCounts && !hasGlob && slices.Contains(s.Agent.Exec.SafeBins, name) && onlyFilters(name, values[1:])
	isListed := slices.ContainsFunc(s.Agent.Exec.Allowlist, func(pattern string) bool {
		if strings.Contains(pattern, "/") {
			return s.listsPath(pattern, program, planted)
		}
		return nameCounts && glob.Match(pattern, name)
	})
	if !isSafe && !isListed {
		return "", fmt.Errorf("%s is not on the allow list", program)
	}
	sources[0] = quote(program)
	return strings.Join(sources, " "), nil
}

// listsPath says whether a pattern of paths covers a program. One that the
// agent may have planted is covered only by a pattern that names the agent's own folders.
func (s *Shell) listsPath(pattern, program string, planted bool) bool {
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		pattern = filepath.Join(s.Config.Getenv("HOME"), rest)
	}
	if !glob.Match(pattern, program) {
		return false
	}
	fixed, _, _ := strings.Cut(pattern, "*")
	return !planted || filepath.IsAbs(fixed) && s.Workspace.Reach().Owns(filepath.Dir(fixed))
}

// find returns the program that a name stands for, and whether its last part alone would find the same.
func (s *Shell) find(name, dir string) (program string, onPath bool) {
	for _, folder := range s.path() {
		if found, err := exec.LookPath(filepath.Join(folder, filepath.Base(name))); err == nil {
			program = found
			break
		}
	}
	if !strings.Contains(name, "/") || name == program {
		return program, true
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	if _, err := os.Stat(name); err != nil {
		return "", false
	}
	return filepath.Clean(name), false
}

// A word is an argument that expands to nothing but itself, or to file names.
type word struct {
	value, source string
	glob          bool
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func readWord(arg *syntax.Word) (word, error) {
	var value, source strings.Builder
	glob := false
	add := func(text string) {
		value.WriteString(text)
		source.WriteString(quote(text))
	}
	for _, part := range arg.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			hasBraces := strings.Contains(part.Value, "{") && part.Value != "{}"
			if hasBraces || strings.ContainsAny(part.Value, `\$`) || part.Value[0] == '~' {
				return word{}, errExpands
			}
			value.WriteString(part.Value)
			for _, r := range part.Value {
				if strings.ContainsRune("*?[]", r) {
					glob = true
				} else if r != '-' && r != '!' { // which count within brackets
					source.WriteByte('\\')
				}
				source.WriteRune(r)
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				return word{}, errExpands
			}
			add(part.Value)
		case *syntax.DblQuoted:
			add("")
			for _, inner := range part.Parts {
				text, plain := inner.(*syntax.Lit)
				if !plain || part.Dollar || strings.Contains(text.Value, `\`) {
					return word{}, errExpands
				}
				add(text.Value)
			}
		default:
			return word{}, errExpands
		}
	}
	return word{value.String(), source.String(), glob}, nil
}

// onlyFilters says whether a program, with these arguments, opens no file. One that is not known here may have none.
func onlyFilters(program string, args []string) bool {
	var flags, takeValue string
	switch program {
	case "tr":
		return true
	case "head", "tail":
		flags, takeValue = "qvz0123456789", "cn"
	case "cut":
		flags, takeValue = "nsz", "bcdf"
	case "uniq":
		flags, takeValue = "cdDiuz", "fsw"
	case "wc":
		flags = "clLmw"
	case "sort":
		flags, takeValue = "bfghnrsuV", "kt"
	}
	for i := 0; i < len(args); i++ {
		letters, isFlag := strings.CutPrefix(args[i], "-")
		rest := strings.TrimLeft(letters, flags)
		switch {
		case !isFlag || letters == "" || rest != "" && !strings.Contains(takeValue, rest[:1]):
			return false
		case len(rest) == 1:
			i++ // its value
		}
	}
	return true
}
