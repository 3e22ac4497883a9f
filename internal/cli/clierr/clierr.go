// Package clierr turns an error into what the user of a command is told: its words and its exit code.
package clierr

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/brood-agents/brood/client"
)

// The exit codes other than success.
const (
	ExitFailure = 1
	ExitUsage   = 2 // wrong usage or config
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks an error as wrong usage or a wrong config.
func Usage(err error) error { return usageError{err} }

// Usagef formats an error and marks it as Usage does.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// IsUsage reports whether Usage marked the error.
func IsUsage(err error) bool {
	_, marked := errors.AsType[usageError](err)
	return marked
}

// ExitCode gives the exit code for a command that failed with err.
func ExitCode(err error) int {
	if IsUsage(err) || errors.Is(err, client.ErrInvalidArgument) {
		return ExitUsage
	}
	return ExitFailure
}

// Describe gives an error's text, with advice if a call did not get through to the server.
func Describe(err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return "interrupted"
	case errors.Is(err, client.ErrUnauthenticated):
		return err.Error() + "; check --token, BROOD_TOKEN, gateway.auth.token and --data"
	case errors.Is(err, client.ErrUnavailable) && errors.Is(err, syscall.ECONNREFUSED):
		return err.Error() + "; start it with `brood up`, or give --url or --data"
	default:
		return err.Error()
	}
}
