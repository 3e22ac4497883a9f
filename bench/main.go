// Command bench measures brood on this machine, with Postgres's default durability.
//
//	go run . peers    brood, River and DBOS on the same tree
//	go run . bill     what a simulated provider charges for six jobs
//	go run . shapes   each interface and shape, at one size and at ten times that
//	go run . settings with tracing, and as separate processes
//	go run . features the same for forks, pruning, usage, tools, schemas, files, conversations, A2A and keys
//	go run . scale    many calls in flight, many runs queued, start-up and idling
//	go run . turns    a worker on calls with 1 MB of context and 1,000 deltas; -earlier BINARY compares
//	go run . waiting  a hundred thousand runs that wait for their callers
//	go run . map      a map of 1,000 items, and of 10,000
//	go run . streams  the delay of a token from the model to a client, with a thousand streams
//	go run . readers  readers that never read, and many watchers on a distant database
//	go run . console  the console in Chromium, scrolling a tree of 5,000 runs and a session of 5,000 messages
//	go run . stored   a million finished runs
//	go run . users    a hundred thousand users, and the erasure of one
//	go run . files    stored folders of up to 200,000 files, and a file of 1 GiB
//	go run . -earlier BINARY migration   the upgrade of a million runs that an earlier release stored
//	go run . soak     twenty minutes under load, the second half with an old snapshot open
//	go run . profile  renew the CPU profile that guides the compiler, cmd/brood/default.pgo
//
// It reads /proc, so it needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	length      = flag.Duration("for", 10*time.Second, "how long each throughput is measured")
	roundCount  = flag.Int("rounds", 5, "how often peers and settings measure each system, in turn")
	soakLength  = flag.Duration("soak", 20*time.Minute, "how long the soak lasts")
	storedRuns  = flag.Int("runs", 1_000_000, "how many finished runs to store")
	userCount   = flag.Int("users", 100_000, "how many users to make")
	streamCount = flag.Int("streams", 1000, "how many streams are open at once")
	tokenRate   = flag.Int("rate", 10, "how many tokens a second each stream has")
	heldCount   = flag.Int("calls", 500, "how many calls are open at once when turns measures memory")
	fileStore   = flag.String("store", "postgres", "the workspaces.store that files measures")
	only        = flag.String("only", "", "measure only the cases whose names hold this")
	binary      = flag.String("brood", "", "the absolute path of a binary to measure, in place of this source")
	earlier     = flag.String("earlier", "", "the absolute path of an earlier release, for migration and turns")

	scratch      string // a folder that is removed at the end
	modelAddress string
)

func main() {
	log.SetFlags(log.Lshortfile)
	flag.Parse()
	if flag.Arg(0) == "model" {
		serveModel(flag.Arg(1))
		return
	}
	suites := map[string]func(){
		"":          peers,
		"peers":     peers,
		"bill":      bill,
		"shapes":    shapes,
		"settings":  settings,
		"features":  features,
		"scale":     scale,
		"turns":     turns,
		"waiting":   waiting,
		"map":       mapOfItems,
		"streams":   streams,
		"readers":   readers,
		"console":   console,
		"stored":    stored,
		"users":     users,
		"files":     files,
		"migration": migration,
		"soak":      soak,
		"profile":   profile,
	}
	suite := suites[flag.Arg(0)]
	if suite == nil {
		log.Fatal("usage: bench [FLAGS] ", slices.Sorted(maps.Keys(suites))[1:])
	}
	scratch = must(os.MkdirTemp("", "brood-bench-"))
	defer os.RemoveAll(scratch)
	if *binary == "" {
		*binary = buildBrood()
	}
	modelAddress = freeAddress()
	model := launch(exec.Command(must(os.Executable()), "model", modelAddress))
	defer model.stop()
	suite()
}

func buildBrood() (path string) {
	path = filepath.Join(scratch, "brood")
	build := exec.Command("go", "build", "-o", path, "./cmd/brood")
	build.Dir = ".."
	build.Stderr = os.Stderr
	check(build.Run())
	return path
}

// row prints one line of a Markdown table.
func row(cells ...any) {
	for _, cell := range cells {
		switch v := cell.(type) {
		case time.Duration:
			cell = millis(v)
		case float64:
			cell = fmt.Sprintf("%.0f", v)
		}
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}

// rowf prints a row of a name and a formatted result.
func rowf(name, format string, args ...any) { row(name, fmt.Sprintf(format, args...)) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func header(titles ...any) {
	row(titles...)
	fmt.Println(strings.Repeat("|---", len(titles)) + "|")
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
