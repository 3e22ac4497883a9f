package skills

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/brood-agents/brood/internal/json5"
)

// frontMatter is what brood uses of the head of a SKILL.md.
type frontMatter struct {
	name, description string
	hidden            bool // disable-model-invocation
	needs             needs
}

// A field is one top-level key with its value, which may span lines.
type field struct {
	key   string
	line  int
	lines []string
}

// parse reads each field by itself, since much front matter is not valid YAML as a whole.
func parse(path, text string) (front frontMatter, err error) {
	fields, err := split(path, text)
	if err != nil {
		return front, err
	}
	for _, f := range fields {
		switch f.key {
		case "name":
			front.name = f.text()
		case "description":
			front.description = f.text()
		case "disable-model-invocation":
			switch strings.ToLower(f.text()) {
			case "true", "yes", "on", "1":
				front.hidden = true
			case "false", "no", "off", "0", "":
			default:
				return front, fmt.Errorf("%s:%d: %s must be true or false", path, f.line, f.key)
			}
		case "metadata":
			front.needs, err = f.needs()
			if err != nil {
				const format = "%s:%d: metadata cannot be read; counting from this line: %w"
				return front, fmt.Errorf(format, path, f.line, err)
			}
		}
	}
	if front.description == "" {
		return front, fmt.Errorf("%s:1: the front matter has no description", path)
	}
	return front, nil
}

// split cuts the front matter into its fields.
func split(path, text string) ([]field, error) {
	var fields []field
	number, opened := 0, false
	braces := 0 // open in the last field, where JSON5 that is not indented can look like further fields
	for line := range strings.Lines(text) {
		number++
		line = strings.ReplaceAll(line, "\u00a0", " ") // as copied from a web page
		key, rest := cutKey(line)
		inMetadata := braces > 0 && fields[len(fields)-1].key == "metadata"
		switch fence := strings.TrimSpace(line) == "---"; {
		case fence && !opened:
			opened = true
		case fence && line[0] == '-':
			return fields, nil
		case strings.HasPrefix(line, "#") && opened, strings.TrimSpace(line) == "" && len(fields) == 0:
		case !opened:
			const format = "%s:%d: the file must start with front matter between two lines of ---"
			return nil, fmt.Errorf(format, path, number)
		case key != "" && !inMetadata:
			fields = append(fields, field{key, number, []string{rest}})
			braces = 0
		case len(fields) == 0:
			return nil, fmt.Errorf("%s:%d: expected a key at the start of the line, such as description", path, number)
		default:
			last := &fields[len(fields)-1]
			value := strings.TrimLeft(line, "\t") // YAML refuses tabs as indentation
			last.lines = append(last.lines, strings.Repeat("  ", len(line)-len(value))+value)
		}
		if len(fields) > 0 {
			braces += strings.Count(line, "{") - strings.Count(line, "}")
		}
	}
	if !opened {
		return nil, fmt.Errorf("%s:1: the file is empty", path)
	}
	return nil, fmt.Errorf("%s:%d: the front matter has no closing line of ---", path, number)
}

// cutKey splits a line that starts a field. For any other line the key is empty.
func cutKey(line string) (key, rest string) {
	key, rest, hasColon := strings.Cut(line, ":")
	key = strings.ToLower(strings.Trim(strings.TrimRight(key, " \t"), `"'`))
	if !hasColon || strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return "", ""
	}
	return key, rest
}

func (f field) raw() string { return strings.Join(f.lines, "") }

func (f field) node() (yaml.Node, error) {
	var doc struct{ Value yaml.Node }
	err := yaml.Unmarshal([]byte("value: "+f.raw()), &doc)
	return doc.Value, err
}

// text returns the value on one line. What YAML does not take for text, such as words with a colon, stands as typed.
func (f field) text() string {
	text := f.raw()
	if node, err := f.node(); err == nil && node.Kind == yaml.ScalarNode {
		text = node.Value
	}
	return strings.Join(strings.Fields(text), " ")
}

func (f field) needs() (needs, error) {
	var metadata struct{ OpenClaw, Clawdbot *needs }
	// JSON5 goes first, since YAML would take its comments for parts of keys.
	err := json5.Unmarshal("JSON5", []byte(f.raw()), &metadata)
	if err != nil {
		switch node, yamlErr := f.node(); {
		case yamlErr != nil && strings.HasPrefix(strings.TrimSpace(f.raw()), "{"): // the JSON5 error says more
		case yamlErr != nil:
			err = yamlErr
		case node.Tag == "!!str":
			err = json5.Unmarshal("JSON5", []byte(node.Value), &metadata)
		default:
			err = node.Decode(&metadata)
		}
	}
	return *cmp.Or(metadata.OpenClaw, metadata.Clawdbot, &needs{}), err
}
