package mcp

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/policy"
)

const maxNameBytes = 64 // what providers take

// toolName gives server__tool in the characters and the length that providers take.
func toolName(server, tool string) string {
	name := policy.MCPPrefix(server) + "__" + policy.PlainName(tool)
	if len(name) > maxNameBytes {
		return withDigest(name, name)
	}
	return name
}

func withDigest(name, of string) string {
	digest := sha256.Sum256([]byte(of))
	suffix := fmt.Sprintf("-%x", digest[:4])
	return name[:min(len(name), maxNameBytes-len(suffix))] + suffix
}

// withDistinctNames sorts tools by name. Different names can become one when they are made fit for a provider,
// as any two of the same length in another script do. Each such name that was changed then gets a digest of
// its original, so that it depends neither on the order of a list nor on the worker.
func withDistinctNames(tools []Tool) []Tool {
	original := func(t Tool) string { return t.Server + "__" + t.remote }
	first, shared := map[string]string{}, map[string]bool{}
	for _, tool := range tools {
		first[tool.Name] = cmp.Or(first[tool.Name], original(tool))
		shared[tool.Name] = shared[tool.Name] || first[tool.Name] != original(tool)
	}
	for i, tool := range tools {
		if shared[tool.Name] && tool.Name != original(tool) {
			tools[i].Name = withDigest(tool.Name, original(tool))
		}
	}
	slices.SortStableFunc(tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
	// What is still the same was listed twice.
	return slices.CompactFunc(tools, func(a, b Tool) bool { return a.Name == b.Name })
}

// describe adds the original name to a description if the model could not read it from the tool's own.
func describe(server, tool, description string) string {
	if !strings.ContainsFunc(server+tool, func(r rune) bool { return r > '~' }) {
		return description
	}
	return strings.TrimSpace(fmt.Sprintf("%s, of the server %s. %s", tool, server, description))
}
