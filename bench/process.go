package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

type process struct{ *exec.Cmd }

func launch(cmd *exec.Cmd) process {
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	return process{cmd}
}

func (p process) end(signal syscall.Signal) {
	_ = p.Process.Signal(signal) // it may have ended
	_ = p.Wait()
}

func (p process) stop() { p.end(syscall.SIGTERM) }
func (p process) kill() { p.end(syscall.SIGKILL) }

func (p process) proc(file string) string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Process.Pid, file))))
}

// memory is the resident size, in MiB.
func (p process) memory() float64     { return p.statusMiB("VmRSS") }
func (p process) peakMemory() float64 { return p.statusMiB("VmHWM") }

func (p process) statusMiB(field string) float64 {
	_, rest, _ := strings.Cut(p.proc("status"), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

// cpu is the time used so far, to a hundredth of a second.
func (p process) cpu() time.Duration {
	fields := strings.Fields(p.proc("stat"))
	user := must(strconv.Atoi(fields[13]))
	system := must(strconv.Atoi(fields[14]))
	return time.Duration(user+system) * 10 * time.Millisecond
}

// cpuWithChildren adds the time of the processes below it, such as Postgres's.
func (p process) cpuWithChildren() (total time.Duration) {
	var add func(pid string)
	add = func(pid string) {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		if err != nil {
			return // it has just ended
		}
		for _, ticks := range strings.Fields(string(stat))[13:17] { // its own, and its ended children's
			total += time.Duration(must(strconv.Atoi(ticks))) * 10 * time.Millisecond
		}
		for _, list := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
			children, _ := os.ReadFile(list)
			for _, child := range strings.Fields(string(children)) {
				add(child)
			}
		}
	}
	add(strings.Fields(p.proc("stat"))[0])
	return total
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// median times do several times, after one that does not count.
func median(times int, do func()) time.Duration {
	do()
	taken := make([]time.Duration, times)
	for i := range taken {
		taken[i] = timed(do)
	}
	return middle(taken)
}

type load struct {
	perSecond float64
	p50, p99  time.Duration
}

// drive keeps inFlight calls of do going for a time, and waits for the last.
func drive(inFlight int, length time.Duration, do func()) load {
	start := time.Now()
	taken := make([][]time.Duration, inFlight)
	var callers sync.WaitGroup
	for i := range inFlight {
		callers.Go(func() {
			for time.Since(start) < length {
				taken[i] = append(taken[i], timed(do))
			}
		})
	}
	callers.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(taken...)))
	return load{
		perSecond: float64(len(all)) / time.Since(start).Seconds(),
		p50:       all[len(all)/2],
		p99:       all[len(all)*99/100],
	}
}

// spread calls do count times, inFlight at once.
func spread(count, inFlight int, do func()) {
	var callers sync.WaitGroup
	for first := range inFlight {
		callers.Go(func() {
			for i := first; i < count; i += inFlight {
				do()
			}
		})
	}
	callers.Wait()
}
