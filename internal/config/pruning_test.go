package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func parsePruning(t *testing.T, keys string) (pruning config.Pruning, warnings string) {
	t.Helper()
	cfg := configtest.Parse(t, `{agents: {defaults: {contextPruning: {`+keys+`}}}}`)
	return cfg.Agents[0].Pruning, strings.Join(cfg.Warnings, "\n")
}

func TestEachOfOpenClawsPruningKeysIsUsedOrReported(t *testing.T) {
	pruning, warnings := parsePruning(t, `mode: "cache-ttl", ttl: "1h", keepLastAssistants: 5,
		minPrunableToolChars: 50000, softTrimRatio: 0.3, hardClearRatio: 0.5, softTrim: {maxChars: 4000},
		hardClear: {enabled: true, placeholder: "[gone]"}`)
	want := config.Pruning{Mode: "cache-ttl", TTL: time.Hour, KeepLastReplies: 5, BatchBytes: 50_000}
	assert.Equal(t, want, pruning)
	for _, key := range []string{"softTrimRatio", "hardClearRatio", "softTrim", "hardClear.placeholder"} {
		assert.Contains(t, warnings, "contextPruning."+key+": not used")
	}
}

func TestPruningIsOffWhereResultsMayNotBeCleared(t *testing.T) {
	pruning, warnings := parsePruning(t, `mode: "cache-ttl", hardClear: {enabled: false}`)
	assert.False(t, pruning.IsOn())
	assert.Contains(t, warnings, "turns contextPruning off")
}

func TestPruningTakesZerosAsTheLeastThatWorks(t *testing.T) {
	pruning, _ := parsePruning(t, `keepLastAssistants: 0, minPrunableToolChars: 0`)
	assert.Equal(t, 1, pruning.KeepLastReplies)
	assert.Equal(t, 1, pruning.BatchBytes)
}

func TestPruningMatchesToolsInAnyCase(t *testing.T) {
	pruning, warnings := parsePruning(t, `tools: {allow: ["Exec", "docs__*", "group:fs"], deny: ["*IMAGE*"]}`)
	for tool, isCovered := range map[string]bool{
		"exec": true, "Docs__search": true, "docs__getImage": false, "read": false,
	} {
		assert.Equal(t, isCovered, pruning.Covers(tool), tool)
	}
	assert.Contains(t, warnings, "a group matches nothing here")
}
