package main

import (
	"fmt"
	"net/http"
	"os"
	"sync"
)

// profilePath is where `go build` looks for the profile that guides it.
const profilePath = "../cmd/brood/default.pgo"

// profile records where a busy brood with all its default tools spends its time.
func profile() {
	b := install(allTools, nil)
	defer b.stop()
	var load sync.WaitGroup
	load.Go(func() { b.throughput() })
	recorded := b.http(http.MethodGet, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", length.Seconds()), "")
	load.Wait()
	check(os.WriteFile(profilePath, recorded, 0o644))
}
