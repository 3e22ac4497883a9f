//go:build !linux

package confine

import (
	"errors"
	"os"
	"os/exec"
)

func executable() (string, error)            { return os.Executable() }
func probe() Kernel                          { return Kernel{} }
func prepare(*exec.Cmd, *Limits, bool) error { return errors.ErrUnsupported }
func enter(orders) error                     { return errors.ErrUnsupported }

// Only Linux hands orphans to a supervisor, so here a process that leaves its group is not found.
func setUpSupervisor(*orders) error { return nil }
func children() []int               { return nil }
