package workflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A condition is a parsed when or until. Nil is none.
type condition func(look func(id, path string) Value) Value

const maxConditionBytes = 4096

var conditionToken = lazyRegexp(`(?s)` + strings.Join([]string{
	`&&|\|\||[=!<>]=`,         // an operator of two characters
	`\$[\w-]+\.\w+(?:\.\w+)*`, // a reference
	quotedPattern,
	`-?\d+(?:\.\d+)?`, // a number
	`[A-Za-z_][\w-]*`, // a word
	`\S`,
}, "|"))

type conditionParser struct {
	tokens []string
	refer  func(id, path string)
	err    error
}

// parseCondition reads, loosest first: ||, &&, one comparison, ! and parentheses. It tells refer of each reference.
func parseCondition(source string, refer func(id, path string)) (condition, error) {
	if len(source) > maxConditionBytes {
		return nil, fmt.Errorf("a condition may have %d bytes", maxConditionBytes)
	}
	p := &conditionParser{tokens: conditionToken().FindAllString(source, -1), refer: refer}
	c := p.either()
	if len(p.tokens) > 0 {
		p.unexpected(p.tokens[0])
	}
	return c, p.err
}

func (p *conditionParser) unexpected(token string) {
	if p.err != nil {
		return
	}
	hint := ""
	if token == "$" {
		hint = "; a reference is $step.field, and ${arg} cannot stand in a condition"
	}
	p.err = fmt.Errorf("the condition cannot have %s there%s", cmp.Or(token, "its end"), hint)
}

// take returns the next token if it is one of these, or any with none given.
func (p *conditionParser) take(these ...string) string {
	if len(p.tokens) == 0 || len(these) > 0 && !slices.Contains(these, p.tokens[0]) {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func join(left, right condition, combine func(a, b Value) bool) condition {
	return func(look func(id, path string) Value) Value { return boolean(combine(left(look), right(look))) }
}

func (p *conditionParser) either() condition {
	c := p.both()
	for p.take("||") != "" {
		c = join(c, p.both(), func(a, b Value) bool { return truthy(a) || truthy(b) })
	}
	return c
}

func (p *conditionParser) both() condition {
	c := p.comparison()
	for p.take("&&") != "" {
		c = join(c, p.comparison(), func(a, b Value) bool { return truthy(a) && truthy(b) })
	}
	return c
}

func (p *conditionParser) comparison() condition {
	left := p.operand(false)
	op := p.take("==", "!=", "<", "<=", ">", ">=")
	if op == "" {
		return left
	}
	return join(left, p.operand(true), func(a, b Value) bool {
		if op == "==" || op == "!=" {
			return equal(a, b) == (op == "==")
		}
		x, xIsNumber := numeric(a)
		y, yIsNumber := numeric(b)
		return xIsNumber && yIsNumber && ordered(op, cmp.Compare(x, y))
	})
}

// ordered reports whether the result of a three-way comparison fits <, <=, > or >=.
func ordered(op string, order int) bool {
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2
}

func (p *conditionParser) operand(bareWords bool) condition {
	token := p.take()
	var value Value
	switch ref, isReference := loneReference(token); {
	case token == "!":
		inner := p.operand(bareWords)
		return func(look func(id, path string) Value) Value { return boolean(!truthy(inner(look))) }
	case token == "(":
		inner := p.either()
		if p.take(")") == "" {
			p.unexpected(p.take())
		}
		return inner
	case isReference:
		p.refer(ref.name, ref.path)
		return func(look func(id, path string) Value) Value { return look(ref.name, ref.path) }
	case len(token) > 1 && strings.ContainsAny(token[:1], `"'`):
		value = str(unescape(token[1:len(token)-1], func(byte) bool { return true }))
	default:
		value = ParseJSON(token)
		if value == nil && bareWords && strings.ContainsFunc(token, isWordStart) {
			value = str(token)
		}
	}
	if value == nil {
		p.unexpected(token)
	}
	return func(func(id, path string) Value) Value { return value }
}

func isWordStart(c rune) bool { return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// unescape drops each backslash that comes before a byte which it may escape.
func unescape(text string, escapable func(byte) bool) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && escapable(text[i+1]) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}
