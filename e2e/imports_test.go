package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportRules(t *testing.T) {
	t.Parallel()
	const module = "github.com/brood-agents/brood/"
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join .Deps \" \"}}", "../...").Output()
	require.NoError(t, err)
	serviceOf := func(path string) string {
		rest, inService := strings.CutPrefix(path, module+"services/")
		name, _, _ := strings.Cut(rest, "/")
		return map[bool]string{true: name}[inService]
	}
	// These start services, or show what one of them would do.
	assemblers := []string{"cmd/brood", "internal/cli", "internal/node", "e2e", "bench", "deploy", "examples"}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		pkg := strings.TrimPrefix(words[0], module)
		assembles := slices.ContainsFunc(assemblers, func(prefix string) bool { return strings.HasPrefix(pkg, prefix) })
		for _, dep := range words[1:] {
			if other := serviceOf(dep); other != "" && !assembles {
				assert.Equal(t, serviceOf(words[0]), other,
					"%s imports %s: services meet only on the bus and in the store", pkg, dep)
			}
			if pkg == "services/scheduler/core" {
				assert.NotRegexp(t, `pgx|nats|opentelemetry|brood/internal/(bus|store|config)`, dep,
					"the core does no I/O")
			}
			if pkg == "cmd/brood" {
				assert.NotRegexp(t, `^testing$|testify`, dep, "test code is in the binary")
			}
		}
	}
}

func TestTheCoreNamesNoRuntimeChatOrTool(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../services/scheduler/core/*.go")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	forbidden := regexp.MustCompile(
		`(?i)RUNTIME_[A-Z]|acp|workflow|chat|webhook|heartbeat|cron|sandbox|GetTools|sessions_|\bexec\b`)
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		if !strings.HasSuffix(file, "_test.go") {
			assert.Empty(t, forbidden.FindAllString(string(source), -1), file)
		}
	}
}
