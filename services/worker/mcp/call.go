package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// An ImageHandler takes an image of a result, and returns the text that stands in its place.
type ImageHandler func(data []byte) string

// Call runs the tool for a run, in its agent's and its user's session, and returns the result as text.
func (t Tool) Call(
	ctx context.Context, rec *storev1.RunRecord, arguments string, takeImage ImageHandler,
) (string, error) {
	run := rec.GetRun()
	caller := Caller{AgentID: run.GetAgentId(), UserID: rec.GetSpec().GetRights().GetUserId()}
	ctx = context.WithValue(ctx, runKey{}, run)
	var result *sdk.CallToolResult
	call := func(ctx context.Context, session *sdk.ClientSession) (err error) {
		params := &sdk.CallToolParams{Meta: metaOf(run), Name: t.remote, Arguments: json.RawMessage(arguments)}
		result, err = session.CallTool(ctx, params)
		return err
	}
	err := t.server.request(ctx, caller, t.server.RequestTimeout, call)
	if err != nil {
		return "", fmt.Errorf("the MCP server %s %s", t.server.Name, t.server.redact(describeFailure(err)))
	}
	text := resultText(result, takeImage)
	if result.IsError {
		return "", errors.New(cmp.Or(text, "the tool failed, and did not say why"))
	}
	return cmp.Or(text, "[No output.]"), nil
}

// describeFailure tells a model whether it is safe to call again.
func describeFailure(err error) string {
	if errors.Is(err, errUnreachable) {
		return err.Error()
	}
	if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && refused.Code == jsonrpc.CodeInvalidParams {
		return "refused the call: " + refused.Message
	}
	return "gave no result, and the call may have taken effect: " + err.Error()
}

// resultText gives a result's content, and its structured content unless the text repeats that.
func resultText(result *sdk.CallToolResult, takeImage ImageHandler) string {
	var texts []string
	for _, content := range result.Content {
		texts = append(texts, textOf(content, takeImage))
	}
	structured := result.StructuredContent
	if structured != nil && !slices.ContainsFunc(texts, func(text string) bool { return repeats(text, structured) }) {
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(structured) // it was decoded from JSON
		texts = append(texts, strings.TrimSpace(text.String()))
	}
	return strings.Join(texts, "\n")
}

// repeats says whether text is the same value as structured. Many
// servers wrap a plain value in an object of one member, which adds nothing.
func repeats(text string, structured any) bool {
	var written any
	if json.Unmarshal([]byte(text), &written) != nil {
		written = text
	}
	if wrapper, ok := structured.(map[string]any); ok && len(wrapper) == 1 {
		for _, inner := range wrapper {
			if reflect.DeepEqual(inner, written) || reflect.DeepEqual(inner, text) {
				return true
			}
		}
	}
	return reflect.DeepEqual(structured, written)
}

func textOf(content sdk.Content, takeImage ImageHandler) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return takeImage(c.Data)
	case *sdk.ResourceLink:
		return "[Resource " + c.URI + "]"
	case *sdk.EmbeddedResource:
		if c.Resource != nil && len(c.Resource.Blob) > 0 && strings.HasPrefix(c.Resource.MIMEType, "image/") {
			return "[Resource " + c.Resource.URI + "]\n" + takeImage(c.Resource.Blob)
		}
		if c.Resource != nil {
			return "[Resource " + c.Resource.URI + "]\n" + c.Resource.Text
		}
	}
	return "[Content that is neither text nor an image is left out.]"
}
