package shell

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/workspace"
)

func TestWhatAnAllowListLetsThrough(t *testing.T) {
	cfg := configtest.Parse(t, `{tools: {exec: {mode: "allowlist", allowlist: ["ls", "mine"]}}}`)
	w := workspace.For(workspace.Run{Config: cfg, Agent: cfg.DefaultAgent, Rights: rights.Operator()})
	require.NoError(t, w.Replace("mine", []byte("#!/bin/sh\n")))
	sh := &Shell{Config: cfg, Agent: cfg.DefaultAgent, Workspace: w}

	line, err := sh.Allowed(Command{Line: `ls "a b" *.go 2>/dev/null | head -n 5`}, w.Dir)
	require.NoError(t, err)
	assert.Regexp(t, `^'/\S*/ls' '''a b' \*\\\.\\g\\o 2>/dev/null \| '/\S*/head' -\\n \\5$`, line)

	for line, why := range map[string]string{
		"cat file":       "is not on the allow list",
		"ls && cat file": "is not on the allow list",
		"head file":      "is not on the allow list",
		"./mine":         "is not on the allow list",
		"ls $HOME":       "expansion",
		"ls $(ls)":       "expansion",
		"ls {a,b}":       "expansion",
		"ls > file":      "redirects",
		"A=1 ls":         "sets a variable",
		"ls &":           "more than plain commands",
		"no-such-thing":  "is not a program",
	} {
		_, err := sh.Allowed(Command{Line: line}, w.Dir)
		assert.ErrorContains(t, err, why, line)
	}
}
