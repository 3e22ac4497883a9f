package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxTextBytes keeps templates that feed each other from doubling without end.
	maxTextBytes = 16 << 20
	// maxWordBytes is below what Linux takes in one variable.
	maxWordBytes = 120 << 10
)

var errTooLong = fmt.Errorf("a value is longer than %d MiB", maxTextBytes>>20)

// A reference is ${name}, for an argument, or $name.path, for a step's result.
type reference struct {
	name, path string
	start, end int
}

// lazyRegexp compiles a pattern on first use, which keeps it out of every command's start.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var referencePattern = lazyRegexp(`\$\{([\w-]+)\}|\$([\w-]+)\.(\w+(?:\.\w+)*)`)

func references(template string) (refs []reference) {
	if !strings.Contains(template, "$") {
		return nil
	}
	for _, m := range referencePattern().FindAllStringSubmatchIndex(template, -1) {
		ref := reference{start: m[0], end: m[1]}
		if isArgument := m[2] >= 0; isArgument {
			ref.name = template[m[2]:m[3]]
		} else {
			ref.name = template[m[4]:m[5]]
			ref.path = template[m[6]:m[7]]
		}
		refs = append(refs, ref)
	}
	return refs
}

func loneReference(template string) (reference, bool) {
	template = strings.TrimSpace(template)
	refs := references(template)
	if len(refs) == 1 && refs[0].path != "" && refs[0].end-refs[0].start == len(template) {
		return refs[0], true
	}
	return reference{}, false
}

// A resolver gives a reference's text. One that it does not know stays as written.
type resolver func(reference) (value string, known bool, err error)

// fill replaces references in one pass, so that a value is never read as a template.
func fill(template string, resolve resolver) (string, error) {
	var b strings.Builder
	from := 0
	for _, ref := range references(template) {
		value, known, err := resolve(ref)
		if err != nil {
			return "", err
		}
		if known {
			b.WriteString(template[from:ref.start])
			b.WriteString(value)
			from = ref.end
		}
		if b.Len() > maxTextBytes {
			return "", errTooLong
		}
	}
	return b.String() + template[from:], nil
}

const valuePrefix = "BROOD_VALUE_"

var placeholder = lazyRegexp(valuePrefix + `\d+_`)

func fitsVariable(value string) bool {
	return len(value) <= maxWordBytes && !strings.ContainsRune(value, 0)
}

// bindShell puts values into a script as variables, quoted as each place needs.
// The values themselves are never in the script, so none can become code.
func bindShell(template string, resolve resolver) (script string, variables map[string]string, err error) {
	variables = map[string]string{}
	marked, err := fill(template, func(ref reference) (string, bool, error) {
		value, known, err := resolve(ref)
		if !known || err != nil {
			return "", false, err
		}
		if !fitsVariable(value) {
			const format = "%s has a NUL or more than %d KiB, which a command cannot take; pass it as stdin"
			return "", false, fmt.Errorf(format, template[ref.start:ref.end], maxWordBytes>>10)
		}
		name := valuePrefix + strconv.Itoa(len(variables)) + "_"
		variables[name] = value
		return name, true, nil
	})
	if err != nil || len(variables) == 0 {
		return marked, nil, err
	}
	parsed, err := syntax.NewParser().Parse(strings.NewReader(marked), "")
	if err != nil {
		return "", nil, fmt.Errorf("the command is not valid shell: %w", err)
	}
	places := placesIn(parsed)
	for name, value := range variables {
		if err := places[name].check(value); err != nil {
			return "", nil, err
		}
	}
	script = placeholder().ReplaceAllStringFunc(marked, func(name string) string {
		if _, isOurs := variables[name]; !isOurs {
			return name
		}
		return places[name].expansion(name)
	})
	return script, variables, nil
}

// check refuses a value that cannot stand in this place as mere data.
func (p place) check(value string) error {
	switch p {
	case inQuotedDocument:
		return errors.New("a value cannot stand in a here-document whose delimiter is quoted; " +
			"unquote that, or pass the value as stdin")
	case inArithmetic:
		if _, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); err != nil {
			return fmt.Errorf("%.40q stands in arithmetic, and is not a whole number", value)
		}
	}
	return nil
}

// expansion writes a variable so that it is one word in this place.
func (p place) expansion(name string) string {
	switch p {
	case inDoubleQuotes, inArithmetic:
		return "${" + name + "}"
	case inSingleQuotes:
		return `'"${` + name + `}"'`
	default:
		return `"${` + name + `}"`
	}
}

// A place is the kind of quoting around a value in a script.
type place int

const (
	inTheOpen place = iota
	inDoubleQuotes
	inSingleQuotes
	inQuotedDocument
	inArithmetic
)

// placesIn finds the innermost quoting around each placeholder.
func placesIn(script *syntax.File) map[string]place {
	places := map[string]place{}
	stack := []place{inTheOpen}
	documents := map[syntax.Node]place{} // the bodies of here-documents
	note := func(text string, p place) {
		for _, name := range placeholder().FindAllString(text, -1) {
			places[name] = p
		}
	}
	syntax.Walk(script, func(node syntax.Node) bool {
		if node == nil {
			stack = stack[:len(stack)-1]
			return true
		}
		here := cmp.Or(documents[node], stack[len(stack)-1])
		switch n := node.(type) {
		case *syntax.Lit:
			note(n.Value, here)
		case *syntax.SglQuoted:
			note(n.Value, inSingleQuotes)
		case *syntax.DblQuoted:
			here = max(here, inDoubleQuotes)
		case *syntax.CmdSubst, *syntax.ProcSubst:
			here = inTheOpen
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			here = inArithmetic
		case *syntax.Redirect:
			if n.Hdoc != nil {
				documents[n.Hdoc] = inDoubleQuotes
				if delimiter := n.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
					documents[n.Hdoc] = inQuotedDocument
				}
			}
		}
		stack = append(stack, here)
		return true
	})
	return places
}
