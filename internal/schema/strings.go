package schema

import (
	"net/mail"
	"net/netip"
	"net/url"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/google/uuid"
)

// These bound a pattern's program, by itself and for each byte of its source.
const (
	maxProgramSize = 1000
	maxGrowth      = 20
)

// A pattern is run by Go's engine, in linear time, if that can read it and its program is small.
// The other engine has lookaround and back-references, and backtracks, so it is given a time limit.
type pattern struct {
	source string
	match  func(string) (bool, error)
}

func compilePattern(source string) (*pattern, error) {
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err == nil && programSize(parsed) <= min(maxProgramSize, maxGrowth*len(source)) {
		linear, err := regexp.Compile(source)
		return &pattern{source, func(text string) (bool, error) { return linear.MatchString(text), nil }}, err
	}
	var dialect regexp2.RegexOptions = regexp2.ECMAScript | regexp2.Unicode
	backtracking, err := regexp2.Compile(source, dialect)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = checkTime
	return &pattern{source, backtracking.MatchString}, nil
}

// programSize estimates the instructions of Go's engine, which writes out each counted repetition.
func programSize(re *syntax.Regexp) int {
	size := 1
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return size * max(re.Min, re.Max, 1)
}

// formats are those that a client's own parser would insist on. Any other is an annotation.
// A time may lack its zone, since pydantic gives these formats to times without one too.
var formats = map[string]func(string) bool{
	"date":      isTime(time.DateOnly),
	"time":      isTime("15:04:05Z07:00", time.TimeOnly),
	"date-time": isTime(time.RFC3339, "2006-01-02T15:04:05"),
	"uuid":      func(text string) bool { return len(text) == len(uuid.Nil.String()) && uuid.Validate(text) == nil },
	"email": func(text string) bool {
		address, err := mail.ParseAddress(text)
		return err == nil && address.Name == "" && !strings.HasSuffix(text, ">")
	},
	"uri": func(text string) bool {
		parsed, err := url.Parse(text)
		return err == nil && parsed.IsAbs()
	},
	"ipv4": isAddress(netip.Addr.Is4),
	"ipv6": isAddress(netip.Addr.Is6),
}

func isTime(layouts ...string) func(string) bool {
	return func(text string) bool {
		for _, layout := range layouts {
			if _, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
				return true
			}
		}
		return false
	}
}

func isAddress(isOfKind func(netip.Addr) bool) func(string) bool {
	return func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err == nil && isOfKind(address)
	}
}
