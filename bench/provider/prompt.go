package provider

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

// BytesPerToken is how the provider counts any text.
const BytesPerToken = 4

func tokensOf(text string) int64 { return int64(len(text)+BytesPerToken-1) / BytesPerToken }

type request struct {
	Model      string
	ToolChoice json.RawMessage `json:"tool_choice"`
	Thinking   json.RawMessage
	Tools      []block
	System     []block
	Messages   []struct {
		Role    string
		Content []block
	}
}

// A block is a tool's definition, or a piece of the system prompt or of a message.
type block struct {
	Type, Text, Content, ID, Name, Description string

	ToolUseID    string                `json:"tool_use_id"`
	Input        json.RawMessage       `json:"input"`
	InputSchema  json.RawMessage       `json:"input_schema"`
	CacheControl *struct{ TTL string } `json:"cache_control"`
}

// billedText is what counts as the block's tokens.
func (b block) billedText() string {
	if b.InputSchema != nil {
		return fmt.Sprintf(`{"name":%q,"description":%q,"input_schema":%s}`, b.Name, b.Description, b.InputSchema)
	}
	return b.Text + b.Content + b.Name + string(b.Input)
}

func (b block) cacheLife() time.Duration {
	switch {
	case b.CacheControl == nil:
		return 0
	case b.CacheControl.TTL == "1h":
		return longLife
	default:
		return shortLife
	}
}

type digest = [sha256.Size]byte

// A prefix is a prompt up to the end of one of its blocks.
type prefix struct {
	digest digest
	tokens int64
	// position counts blocks, but a run of tool calls or of results as one.
	position int
	// life is not zero if the block is a breakpoint.
	life time.Duration
}

// prefixesOf lists a request's prefixes, the shortest first.
func prefixesOf(body []byte) ([]prefix, error) {
	var req request
	if err := json.Unmarshal(body, &req); err != nil {
		return nil, err
	}
	var prefixes []prefix
	current := prefix{digest: sha256.Sum256([]byte(req.Model))}
	var lastType string
	extend := func(section string, blocks []block) {
		for _, b := range blocks {
			text := b.billedText()
			content := fmt.Appendf(nil, "%x %s %s %s %s", current.digest, section, b.ID, b.ToolUseID, text)
			current.digest = sha256.Sum256(content)
			current.tokens += tokensOf(text)
			current.life = b.cacheLife()
			continuesRun := b.Type == lastType && (b.Type == "tool_use" || b.Type == "tool_result")
			if !continuesRun {
				current.position++
			}
			lastType = b.Type
			prefixes = append(prefixes, current)
		}
	}
	extend("tools", req.Tools)
	extend("system", req.System)
	for _, m := range req.Messages {
		// Messages are cached only for the same tool_choice and thinking.
		extend(m.Role+string(req.ToolChoice)+string(req.Thinking), m.Content)
	}
	return prefixes, nil
}
