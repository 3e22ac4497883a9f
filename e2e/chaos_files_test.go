package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/e2e/rig"
	"github.com/brood-agents/brood/internal/scripted"
)

// chaosUsers have a folder each. The first is the operator.
var chaosUsers = []string{"", "ann", "bob"}

func chaosUserOf(tree int64) string { return chaosUsers[tree%int64(len(chaosUsers))] }

// writeSlowly is a command that is half way through a file for most of its time. At its end it notes that it ran.
func writeSlowly(task string) scripted.Response {
	const line = `mkdir -p out && { seq 5000; sleep 0.2; echo %[1]s; } > out/%[1]s &&
		echo %[1]s >> effects && echo saved`
	return scripted.Use(scripted.Tool("exec", `{"command":`+jsonText(fmt.Sprintf(line, task))+`}`))
}

func wholeFileOf(task string) string {
	var lines strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&lines, i+1)
	}
	return lines.String() + task + "\n"
}

// checkFiles holds the folders to what the model was told, and returns the number of commands that left a mark.
func (ch *chaos) checkFiles() (commands int) {
	t, admin := ch.T, holderOf(ch.Cluster, rig.Token)
	var effects, whole []string
	for _, user := range chaosUsers {
		query := "?pageSize=1000&user=" + user
		if status, _ := admin.fileCall(http.MethodGet, "effects"+query, ""); status == http.StatusNotFound {
			continue
		}
		effects = append(effects, strings.Fields(admin.getFile("effects?user="+user))...)
		for token := ""; ; {
			paths, next := admin.listed("out" + query + "&pageToken=" + token)
			token = next
			for _, path := range paths {
				task := strings.TrimPrefix(path, "out/")
				isWhole := admin.getFile(path+"?user="+user) == wholeFileOf(task)
				assert.True(t, isWhole || *chaosStore == "disk", "%s is half written", path)
				if isWhole {
					whole = append(whole, task)
				}
			}
			if next == "" {
				break
			}
		}
	}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(effects))), len(effects), "a command ran twice")
	assert.NotEmpty(t, ch.saved)
	for task := range ch.saved {
		assert.True(t, slices.Contains(effects, task) && slices.Contains(whole, task), "the files of %s are lost", task)
	}
	return len(effects)
}
