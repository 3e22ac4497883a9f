package json5

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxDepth is how deep lists and objects may nest.
const MaxDepth = 64

const end = -1

// Parse reads one value. file is only used in positions. The error is an *Error.
func Parse(file string, data []byte) (*Node, error) {
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{Pos{File: file}, err.Error()}
	}
	p := &parser{rest: string(text), pos: Pos{file, 1, 1}}
	node := p.value(0)
	p.skipBlank()
	if p.peek() != end {
		p.unexpected("the end of the file")
	}
	if p.err != nil {
		return nil, p.err
	}
	return node, nil
}

// A parser keeps its first error and from then on sees the end of the input, so that every loop ends.
type parser struct {
	rest string
	pos  Pos
	err  *Error
}

func (p *parser) fail(at Pos, format string, args ...any) {
	if p.err == nil {
		p.err = &Error{at, fmt.Sprintf(format, args...)}
	}
	p.rest = ""
}

func (p *parser) unexpected(want string) {
	switch r := p.peek(); {
	case r == end:
		p.fail(p.pos, "expected %s, found the end of the file", want)
	case strings.ContainsRune("“”‘’", r):
		p.fail(p.pos, "expected %s, found the curly quote %c: use a straight one", want, r)
	default:
		p.fail(p.pos, "expected %s, found %q", want, r)
	}
}

func (p *parser) peek() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	if r == utf8.RuneError && size == 1 || r == 0 {
		p.fail(p.pos, "this is not UTF-8 text: save the file as UTF-8")
	}
	if p.rest == "" {
		return end
	}
	return r
}

func (p *parser) next() rune {
	r := p.peek()
	if r == end {
		return r
	}
	p.rest = p.rest[utf8.RuneLen(r):]
	p.pos.Column++
	if r == '\n' || r == '\r' && !strings.HasPrefix(p.rest, "\n") {
		p.pos.Line++
		p.pos.Column = 1
	}
	return r
}

// accept consumes an ASCII token if it comes next.
func (p *parser) accept(token string) bool {
	if !strings.HasPrefix(p.rest, token) {
		return false
	}
	for range token {
		p.next()
	}
	return true
}

func endsLine(r rune) bool { return r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029' }

func (p *parser) skipBlank() {
	for {
		start := p.pos
		switch r := p.peek(); {
		case unicode.IsSpace(r) && r != '\u0085' || r == '\ufeff':
			p.next()
		case p.accept("//"):
			for p.peek() != end && !endsLine(p.peek()) {
				p.next()
			}
		case p.accept("/*"):
			for !p.accept("*/") {
				if p.next() == end {
					p.fail(start, "this comment is never closed")
					return
				}
			}
		default:
			return
		}
	}
}

func (p *parser) value(depth int) *Node {
	p.skipBlank()
	node := &Node{Pos: p.pos}
	switch r := p.peek(); {
	case (r == '{' || r == '[') && depth == MaxDepth:
		p.fail(p.pos, "nested more than %d deep", MaxDepth)
	case p.accept("{"):
		node.Kind = Object
		p.members(node, depth)
	case p.accept("["):
		node.Kind = Array
		p.sequence("]", func() { node.Items = append(node.Items, p.value(depth+1)) })
	case r == '"' || r == '\'':
		node.Kind = String
		node.Text = p.quoted()
	case p.accept("null"):
		node.Kind = Null
	case p.accept("true"):
		node.Kind = Bool
		node.Bool = true
	case p.accept("false"):
		node.Kind = Bool
	default:
		p.number(node)
	}
	return node
}

// sequence reads elements, with commas between them, up to and including closer.
func (p *parser) sequence(closer string, element func()) {
	for p.skipBlank(); p.err == nil && !p.accept(closer); p.skipBlank() {
		element()
		p.skipBlank()
		hasComma := p.accept(",")
		if !hasComma && !strings.HasPrefix(p.rest, closer) {
			p.unexpected("',' or '" + closer + "'")
		}
	}
}

func (p *parser) members(node *Node, depth int) {
	index := map[string]int{}
	p.sequence("}", func() {
		member := Member{Pos: p.pos}
		member.Key = p.key()
		p.skipBlank()
		if !p.accept(":") {
			p.unexpected("':'")
		}
		member.Value = p.value(depth + 1)
		if i, ok := index[member.Key]; ok {
			member.Repeated = true
			node.Members[i] = member
			return
		}
		index[member.Key] = len(node.Members)
		node.Members = append(node.Members, member)
	})
}

func inIdentifier(r rune, first bool) bool {
	return r == '$' || r == '_' || unicode.In(r, unicode.L, unicode.Nl) ||
		!first && (r == '\u200c' || r == '\u200d' || unicode.In(r, unicode.Mn, unicode.Mc, unicode.Nd, unicode.Pc))
}

func (p *parser) key() string {
	if r := p.peek(); r == '"' || r == '\'' {
		return p.quoted()
	}
	var key []rune
	for {
		if start := p.pos; p.accept(`\u`) {
			r := p.hex(4)
			if !inIdentifier(r, key == nil) {
				p.fail(start, "a key with this character needs quotes")
			}
			key = append(key, r)
		} else if inIdentifier(p.peek(), key == nil) {
			key = append(key, p.next())
		} else {
			break
		}
	}
	if r := p.peek(); isDigit(r) || r == '-' || r == '.' || r == '*' {
		p.fail(p.pos, "a key with %q here needs quotes", r)
	} else if key == nil {
		p.unexpected("a key or '}'")
	}
	return string(key)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func (p *parser) hex(digits int) rune {
	n, err := strconv.ParseUint(p.rest[:min(digits, len(p.rest))], 16, 16)
	if err != nil || len(p.rest) < digits {
		p.fail(p.pos, `this escape needs %d hex digits (write a backslash as \\)`, digits)
		return 0
	}
	p.accept(p.rest[:digits])
	return rune(n)
}

func (p *parser) quoted() string {
	start := p.pos
	quote := p.next()
	var units []uint16 // escapes spell UTF-16, so two of them can make one character
	for {
		switch r := p.next(); r {
		case quote:
			return string(utf16.Decode(units))
		case end, '\n', '\r':
			p.fail(start, "this string is not closed on its line")
			return ""
		case '\\':
			units = p.escape(units)
		default:
			units = utf16.AppendRune(units, r)
		}
	}
}

func (p *parser) escape(units []uint16) []uint16 {
	r := p.next()
	switch i := strings.IndexRune("bfnrtv0", r); {
	case isDigit(r) && (r != '0' || isDigit(p.peek())):
		p.fail(p.pos, `a digit cannot be escaped (write a backslash as \\)`)
	case i >= 0:
		return append(units, uint16("\b\f\n\r\t\v\x00"[i]))
	case r == 'x':
		return append(units, uint16(p.hex(2)))
	case r == 'u':
		return append(units, uint16(p.hex(4)))
	case r == '\r':
		p.accept("\n")
	case !endsLine(r):
		return utf16.AppendRune(units, r)
	}
	return units
}

var numberPattern = sync.OnceValue(func() *regexp.Regexp {
	const hex = `0[xX][0-9a-fA-F]+`
	const decimal = `(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?`
	return regexp.MustCompile(`^[+-]?(?:Infinity|NaN|` + hex + `|` + decimal + `)`)
})

func (p *parser) number(node *Node) {
	node.Kind = Number
	node.Text = numberPattern().FindString(p.rest)
	if node.Text == "" {
		p.unexpected("a value")
		return
	}
	p.accept(node.Text)
	// The pattern leaves ParseFloat one error, overflow, for which it gives infinity as JavaScript does.
	switch {
	case strings.HasSuffix(node.Text, "NaN"):
		node.Number = math.NaN()
	case strings.ContainsAny(node.Text, "xX"):
		node.Number, _ = strconv.ParseFloat(node.Text+"p0", 64)
	default:
		node.Number, _ = strconv.ParseFloat(node.Text, 64)
	}
}
