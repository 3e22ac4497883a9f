//go:build !linux

package confine

import (
	"errors"
	"os"
	"syscall"

	"github.com/brood-agents/brood/internal/config"
)

func executable() (string, error)          { return os.Executable() }
func probe() Kernel                        { return Kernel{} }
func runTrial() error                      { return errors.ErrUnsupported }
func useNamespaces(*syscall.SysProcAttr)   {}
func startGuard(*orders) (int, error)      { return 0, errors.ErrUnsupported }
func enter(orders) error                   { return errors.ErrUnsupported }
func awaitExcess(config.ExecLimits) string { select {} }

// Only Linux hands orphans to a supervisor, so here a process that leaves its group is not found.
func setUpSupervisor(*orders) error { return nil }
func killDescendants()              {}

// Pause does nothing, since only Linux lists a command's processes.
func Pause([]int) []int { return nil }

// Resume undoes Pause.
func Resume([]int) {}

// FilesBeingWritten finds none.
func FilesBeingWritten([]int) []string { return nil }
