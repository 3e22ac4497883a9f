package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/textedit"
	"github.com/brood-agents/brood/internal/workspace"
)

const (
	defaultMatches   = 100
	maxContextLines  = 20
	shownLineBytes   = 300
	maxSearchedBytes = 8 << 20
	searchTimeout    = time.Minute
)

var errEnoughMatches = errors.New("there are more; narrow the search, or raise limit")

var _ = register(&Tool{
	Name:        string(policy.Grep),
	Description: "Search the text files below a folder. With no pattern, list them.",
	params: params{
		{name: "pattern", kind: aString, about: "A regular expression (RE2)", aliases: []string{"query", "regex"}},
		{name: "path", kind: aString, about: "A folder or a file", aliases: []string{"directory", "dir"}},
		{name: "glob", kind: aString, about: "Such as *.go or src/**/*.ts", aliases: []string{"include"}},
		{name: "context", kind: anInteger, about: "Lines around each match", aliases: []string{"contextLines"}},
		{name: "limit", kind: anInteger, aliases: []string{"maxResults", "headLimit"}}, // a result names it
		{name: "ignoreCase", kind: aBoolean, aliases: []string{"i", "caseInsensitive"}},
		{name: "literal", kind: aBoolean, aliases: []string{"fixedStrings"}},
		only("outputMode", "content"), ignored("lineNumbers", "n"), remark,
	},
	// It shows what read does, so it is no way around a rule on that.
	Available: func(env *Env) bool {
		return env.offers(builtins[policy.Read]) && (!env.NeedsApproval(policy.Read) || env.NeedsApproval(policy.Grep))
	},
	UsesFolder: true,
	Prepare:    typed(prepareGrep),
})

type grepArgs struct {
	Pattern, Path, Glob string
	Context, Limit      int
	IgnoreCase, Literal bool
}

func (a grepArgs) compile() (*regexp.Regexp, error) {
	pattern := a.Pattern
	if a.Literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	if a.IgnoreCase {
		pattern = "(?i)" + pattern
	}
	return regexp.Compile(pattern)
}

func prepareGrep(_ context.Context, env *Env, args grepArgs) (*Call, error) {
	pattern, err := args.compile()
	if err != nil {
		return nil, fmt.Errorf("%w; for plain text, set literal to true", err)
	}
	if !doublestar.ValidatePattern(args.Glob) {
		return nil, fmt.Errorf("the glob %.100q has an unclosed [ or {", args.Glob)
	}
	if args.Limit <= 0 {
		args.Limit = defaultMatches
	}
	args.Context = min(max(args.Context, 0), maxContextLines)
	args.Path = path.Clean(args.Path)
	return &Call{Run: func(ctx context.Context) (string, error) {
		tooSlow := errors.New("the search has taken a minute; narrow it")
		ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, tooSlow)
		defer cancel()
		s := &search{grepArgs: args, pattern: pattern, hide: env.HideSecrets, room: env.ResultLimit() - noteRoom}
		s.filter = newPrefilter(pattern)
		err := s.searchFrom(ctx, env.reach())
		if errors.Is(err, errEnoughMatches) || errors.Is(err, tooSlow) {
			return s.report() + fmt.Sprintf("[Stopped: %v.]", err), nil
		}
		if err != nil {
			return "", err
		}
		if s.found == 0 {
			s.text.WriteString("[No match.]\n")
		}
		return s.report(), nil
	}}, nil
}

// A search is one call of grep.
type search struct {
	grepArgs
	pattern *regexp.Regexp
	filter  prefilter
	// hide takes secrets out before a file is matched, so that no pattern can spell one out.
	hide func(string) string
	room int

	text            strings.Builder
	found, tooLarge int
	reader          bufio.Reader // is reused from file to file
}

func (s *search) report() string {
	if s.tooLarge > 0 {
		fmt.Fprintf(&s.text, "[Files over 8 MiB were not searched: %d.]\n", s.tooLarge)
	}
	return s.text.String()
}

func (s *search) searchFrom(ctx context.Context, w *workspace.Workspace) error {
	realPath, err := w.Locate(s.Path, false)
	if err != nil {
		return err
	}
	err = s.searchPath(ctx, w, ".")
	if realPath != w.Reach().Dir || err != nil && !errors.Is(err, fs.ErrNotExist) { // it is made by the first write
		return err
	}
	for _, lent := range w.LentEntries() { // they are links, which a walk does not follow
		err := s.searchPath(ctx, w, lent.Name())
		if err != nil && !errors.Is(err, workspace.ErrOutOfReach) {
			return err
		}
	}
	return nil
}

// searchPath searches a file or a directory, given by its path below that of the call.
func (s *search) searchPath(ctx context.Context, w *workspace.Workspace, top string) error {
	file, err := w.Open(path.Join(s.Path, top))
	if err != nil {
		return err
	}
	defer file.Close()
	visit := func(name string, open func() (*os.File, error)) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		return s.searchFile(path.Join(top, name), open)
	}
	if info, err := file.Stat(); err == nil && !info.IsDir() {
		return visit(".", func() (*os.File, error) { return file, nil })
	}
	return w.WalkFiles(file, visit)
}

// fitsGlob takes a glob with no slash for a name at any depth. A path may start where the search or the run does.
func (s *search) fitsGlob(below, shown string) bool {
	if !strings.Contains(s.Glob, "/") {
		return s.Glob == "" || doublestar.MatchUnvalidated(s.Glob, path.Base(shown))
	}
	glob := strings.TrimPrefix(s.Glob, "./")
	return doublestar.MatchUnvalidated(glob, below) || doublestar.MatchUnvalidated(glob, shown)
}

func (s *search) searchFile(below string, open func() (*os.File, error)) error {
	name := path.Join(s.Path, below)
	switch {
	case !s.fitsGlob(below, name):
		return nil
	case s.Pattern == "":
		return s.add(name + "\n")
	}
	content := s.textOf(open)
	if content == "" || !s.filter.mayMatch(content) {
		return nil
	}
	return s.searchLines(name, strings.Split(strings.TrimSuffix(textedit.WithLF(content), "\n"), "\n"))
}

// textOf is empty for a file that is binary, too large or unreadable.
func (s *search) textOf(open func() (*os.File, error)) string {
	file, err := open()
	if err != nil {
		return ""
	}
	defer file.Close()
	s.reader.Reset(io.LimitReader(file, maxSearchedBytes+1))
	if start, _ := s.reader.Peek(s.reader.Size()); bytes.IndexByte(start, 0) >= 0 {
		return ""
	}
	var content strings.Builder
	_, _ = s.reader.WriteTo(&content) // what could be read is searched
	if content.Len() > maxSearchedBytes {
		s.tooLarge++
		return ""
	}
	return s.hide(strings.TrimPrefix(content.String(), "\uFEFF"))
}

// searchLines writes matches as grep does: path:number:text, with dashes for the lines around them.
func (s *search) searchLines(name string, lines []string) error {
	next := 0 // the first line that has not been shown
	for i, line := range lines {
		if !s.pattern.MatchString(line) {
			continue
		}
		var text strings.Builder
		next = max(next, i-s.Context)
		for ; next < len(lines) && next <= i+s.Context; next++ {
			match := s.pattern.FindStringIndex(lines[next])
			if match != nil && next > i {
				break
			}
			if match != nil {
				fmt.Fprintf(&text, "%s:%d:%s\n", name, next+1, excerpt(lines[next], match[0]))
			} else {
				fmt.Fprintf(&text, "%s-%d-%s\n", name, next+1, excerpt(lines[next], 0))
			}
		}
		if err := s.add(text.String()); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) add(match string) error {
	if s.found == s.Limit || s.found > 0 && s.text.Len()+len(match) > s.room {
		return errEnoughMatches
	}
	s.found++
	s.text.WriteString(match)
	return nil
}

// excerpt cuts a long line to the part around a place.
func excerpt(line string, at int) string {
	if len(line) <= shownLineBytes {
		return line
	}
	if start := at - shownLineBytes/3; start > 0 {
		line = "…" + strings.ToValidUTF8(line[start:min(start+shownLineBytes, len(line))], "")
	}
	if len(line) > shownLineBytes {
		line = record.Clip(line, shownLineBytes) + "…"
	}
	return line
}
