package workflow

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/brood-agents/brood/internal/json5"
)

// maxNodes stops aliases from blowing a small file up.
const maxNodes = 200_000

// parseFile reads YAML, or JSON if the name says so, into a tree with positions.
func parseFile(name string, data []byte) (Value, error) {
	if strings.EqualFold(path.Ext(name), ".json") {
		return json5.Parse(name, data)
	}
	var document, extra yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: the file is empty", name)
	}
	if err != nil {
		return nil, syntaxError(name, data, err)
	}
	err = decoder.Decode(&extra)
	if err == nil && extra.Content[0].Tag != "!!null" {
		return nil, fmt.Errorf("%s:%d: a second YAML document starts here; a workflow is one", name, extra.Line)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(name, data, err)
	}
	c := &converter{file: name}
	return c.convert(document.Content[0], 0)
}

// syntaxError adds what the parser's words leave hidden, since an editor does not show it either.
func syntaxError(name string, data []byte, err error) error {
	hint := ""
	for i, line := range slices.Backward(strings.Split(string(data), "\n")) {
		switch {
		case strings.HasPrefix(line, "\t"):
			hint = fmt.Sprintf(" (line %d is indented with a tab, and YAML needs spaces)", i+1)
		case strings.HasPrefix(line, "```"):
			hint = fmt.Sprintf(" (line %d is a Markdown fence)", i+1)
		case strings.Contains(line, ":\u00a0"):
			hint = fmt.Sprintf(" (line %d has a no-break space after a colon)", i+1)
		}
	}
	return fmt.Errorf("%s: %s%s", name, strings.TrimPrefix(err.Error(), "yaml: "), hint)
}

type converter struct {
	file  string
	nodes int
}

func (c *converter) convert(n *yaml.Node, depth int) (Value, error) {
	v := &json5.Node{Kind: json5.String, Text: n.Value, Pos: json5.Pos{File: c.file, Line: n.Line, Column: n.Column}}
	c.nodes++
	if c.nodes > maxNodes || depth > json5.MaxDepth {
		const format = "%s: the file nests deeper than %d or has more than %d values"
		return nil, fmt.Errorf(format, v.Pos, json5.MaxDepth, maxNodes)
	}
	if n.Kind == yaml.AliasNode {
		return c.convert(n.Alias, depth+1)
	}
	for _, child := range n.Content {
		item, err := c.convert(child, depth+1)
		if err != nil {
			return nil, err
		}
		v.Items = append(v.Items, item)
	}
	var err error
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.SequenceNode:
		v.Kind = json5.Array
	case n.Kind == yaml.MappingNode:
		seen := map[string]bool{}
		for pair := range slices.Chunk(v.Items, 2) {
			if seen[pair[0].Text] {
				return nil, fmt.Errorf("%s: the key %q is there twice", pair[0].Pos, pair[0].Text)
			}
			seen[pair[0].Text] = true
			v.Members = append(v.Members, field{Key: pair[0].Text, Pos: pair[0].Pos, Value: pair[1]})
		}
		v.Kind = json5.Object
		v.Items = nil
	case tag == "!!null":
		v.Kind = json5.Null
	case tag == "!!bool":
		v.Kind = json5.Bool
		err = n.Decode(&v.Bool)
		v.Text = strconv.FormatBool(v.Bool) // TRUE is true, in a condition too
	case tag == "!!int" && strings.Trim(n.Value, "+-0123456789") == "":
		v.Kind = json5.Number
		v.Number, err = strconv.ParseFloat(n.Value, 64) // 010 is ten in YAML 1.2
	case tag == "!!int" || tag == "!!float":
		v.Kind = json5.Number
		err = n.Decode(&v.Number)
	case strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!"):
		err = fmt.Errorf("a value that starts with %q needs quotes", n.Tag)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", v.Pos, err)
	}
	return v, nil
}
