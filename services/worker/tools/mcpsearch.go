package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/services/worker/mcp"
)

const (
	matchesAPage = 8
	// maxQueryWords bounds a search, whose work grows with words times tools.
	maxQueryWords = 32
	// pageEndBytes leaves room for the line that says how a page goes on.
	pageEndBytes = 100
)

type mcpSearchArgs struct {
	Query  string
	Offset float64
}

// mcpSearch and mcpCall reach the tools given and no others. They are not named in policy: it has chosen those tools.
func mcpSearch(tools []mcp.Tool) *Tool {
	return &Tool{
		Name: "mcp_search",
		Description: "The connected MCP servers have more tools than are listed here. " +
			"Search them before you conclude that a tool is missing, then run one with mcp_call.",
		Schema: `{"type":"object","properties":{` +
			`"query":{"type":"string","description":"A tool's name, or a few words for what it does. ` +
			`Gives the best matches with their parameters. Leave it out to list every tool's name."},` +
			`"offset":{"type":"integer","description":"How many results to skip, for the next page."}}}`,
		Prepare: typed(func(_ context.Context, env *Env, args mcpSearchArgs) (*Call, error) {
			return &Call{Run: func(context.Context) (string, error) {
				return searchTools(tools, args.Query, max(0, int(toInt32(args.Offset))), env.ResultLimit()), nil
			}}, nil
		}),
	}
}

// searchTools returns a page of at most limit bytes, unless a single tool's entry has more.
func searchTools(tools []mcp.Tool, query string, offset, limit int) string {
	words := strings.Fields(strings.ToLower(query))
	words = words[:min(len(words), maxQueryWords)]
	end := len(tools)
	if len(words) > 0 {
		tools = matching(tools, words)
		end = min(len(tools), offset+matchesAPage)
	}
	if offset >= end {
		return "No more tools match. Try other words, or leave out the query to list every name."
	}
	var page strings.Builder
	for ; offset < end; offset++ {
		tool := tools[offset]
		entry := tool.Name + "\n"
		if len(words) > 0 {
			entry += record.Clip(tool.Description, limit/4) + "\nParameters: " + tool.Schema + "\n\n"
		}
		if page.Len() > 0 && page.Len()+len(entry) > limit-pageEndBytes {
			break
		}
		page.WriteString(entry)
	}
	if offset < len(tools) {
		fmt.Fprintf(&page, "[%d more. Go on with offset %d.]", len(tools)-offset, offset)
	}
	return strings.TrimSpace(page.String())
}

// matching returns the tools that have any of the words, best first. A word counts most in a name.
func matching(tools []mcp.Tool, words []string) []mcp.Tool {
	scores := map[string]int{}
	var found []mcp.Tool
	for _, tool := range tools {
		name, description := strings.ToLower(tool.Name), strings.ToLower(tool.Description)
		for _, word := range words {
			switch {
			case name == word || strings.HasSuffix(name, "__"+word):
				scores[tool.Name] += 10
			case strings.Contains(name, word):
				scores[tool.Name] += 3
			case strings.Contains(description, word):
				scores[tool.Name]++
			}
		}
		if scores[tool.Name] > 0 {
			found = append(found, tool)
		}
	}
	slices.SortStableFunc(found, func(a, b mcp.Tool) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return found
}

type mcpCallArgs struct {
	Name      string
	Arguments json.RawMessage
}

func mcpCall(tools []mcp.Tool) *Tool {
	return &Tool{
		Name:        "mcp_call",
		Description: "Run a tool that mcp_search found.",
		// Some providers let a model write nothing into an object that declares no properties, so this asks for text.
		Schema: `{"type":"object","required":["name"],"properties":{` +
			`"name":{"type":"string","description":"The tool's name, exactly as mcp_search gave it."},` +
			`"arguments":{"type":"string","description":"A JSON object that fits the tool's parameters."}}}`,
		Prepare: func(ctx context.Context, env *Env, text string) (*Call, error) {
			name, arguments, err := readMCPCall(text)
			if err != nil {
				return nil, err
			}
			i := slices.IndexFunc(tools, func(tool mcp.Tool) bool { return tool.Name == name })
			if i < 0 {
				return nil, fmt.Errorf("the tool %.80q is unknown, or not allowed by policy; try mcp_search", name)
			}
			return env.mcpCall(ctx, tools[i], arguments)
		},
	}
}

// readMCPCall takes the arguments as an object or as its text. It refuses any
// that stand beside the name, since the tool would otherwise run without them.
func readMCPCall(text string) (name, arguments string, err error) {
	var args mcpCallArgs
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&args) != nil {
		return "", "", errors.New("mcp_call takes only name and arguments; the tool's parameters go inside arguments")
	}
	if json.Unmarshal(args.Arguments, &arguments) != nil {
		arguments = string(args.Arguments)
	}
	arguments = cmp.Or(strings.TrimSpace(arguments), "{}")
	if arguments[0] != '{' || !json.Valid([]byte(arguments)) {
		return "", "", errors.New("arguments must be a JSON object")
	}
	return strings.TrimSpace(args.Name), arguments, nil
}
