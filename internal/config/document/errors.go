package document

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/brood-agents/brood/internal/json5"
)

// Error is a fault in the config. Finish joins all that it finds, up to a limit.
type Error struct {
	Pos     json5.Pos
	Key     string // empty for a fault of syntax or of the whole file
	Message string
}

func (e *Error) Error() string {
	var parts []string
	for _, part := range []string{e.Pos.String(), e.Key, e.Message} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return printable(strings.Join(parts, ": "))
}

// printable keeps a key's control characters from acting on a terminal.
func printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

const maxErrors = 20

// Fail records an error at v.
func (r *Reader) Fail(v Value, format string, args ...any) {
	fault := r.newFault(v, fmt.Sprintf(format, args...))
	if fault != nil && !r.HasFailedEnough() {
		r.errs = append(r.errs, fault)
	}
}

// HasFailedEnough reports whether further errors are dropped, so that costly advice need not be worked out.
func (r *Reader) HasFailedEnough() bool { return len(r.errs) >= maxErrors }

// A Finding is a warning with its weight.
type Finding struct {
	Key, Message string
	Text         string // as in Warnings
	Weight       Weight
}

// Weight is how much a warning matters.
type Weight int

// The weights.
const (
	Notable  Weight = iota
	Harmless        // a key that is not used, and whose loss changes nothing that matters
	Broken          // something that the file asks for will not work
)

// Warn records a warning at v.
func (r *Reader) Warn(v Value, format string, args ...any) {
	r.warn(v, Notable, fmt.Sprintf(format, args...))
}

// WarnBroken is Warn for something that will not work.
func (r *Reader) WarnBroken(v Value, format string, args ...any) {
	r.warn(v, Broken, fmt.Sprintf(format, args...))
}

// Ignore warns that a key is not used, and notes that this does not matter.
func (r *Reader) Ignore(v Value) {
	r.warn(v, Harmless, notUsed)
	r.MarkAllUsed(v)
}

const notUsed = "not used"

func (r *Reader) warn(v Value, weight Weight, message string) {
	fault := r.newFault(v, message)
	if fault != nil {
		fault.Pos.File = strings.TrimPrefix(fault.Pos.File, r.Dir+string(filepath.Separator))
		r.Warnings = append(r.Warnings, fault.Error())
		r.Findings = append(r.Findings, Finding{printable(v.Key), message, fault.Error(), weight})
	}
}

// newFault returns nil for what has been said already, as happens when each agent reads the defaults.
func (r *Reader) newFault(v Value, message string) *Error {
	fault := Error{Key: v.Key, Message: message}
	if v.Node != nil {
		fault.Pos = v.Node.Pos
	}
	if r.said[fault] {
		return nil
	}
	r.said[fault] = true
	return &fault
}
