package document

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/brood-agents/brood/internal/json5"
)

const (
	maxFileBytes     = 2 << 20
	maxIncludedBytes = 16 << 20
	maxIncludeDepth  = 10
	// includeCost is what an include counts for at least, which bounds their number.
	includeCost = 1 << 10
)

// A stamp tells one content of a file from another. It is zero for a file that cannot be read.
type stamp [sha256.Size]byte

// Stamps holds a stamp for each of some files, by path.
type Stamps map[string]stamp

// Changed reports whether any of the files has changed, appeared or gone.
func (s Stamps) Changed() bool {
	for path, old := range s {
		if _, now, _ := readStamped(path); now != old {
			return true
		}
	}
	return false
}

func readStamped(path string) ([]byte, stamp, error) {
	// Opening a pipe would block, so look first.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, stamp{}, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, stamp{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, stamp{}, err
	}
	if len(data) > maxFileBytes {
		return nil, stamp{}, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return data, sha256.Sum256(data), nil
}

// readFile reads a file and has it watched, also while it is missing.
func (r *Reader) readFile(path string) ([]byte, error) {
	data, stamp, err := readStamped(path)
	if _, seen := r.stamps[path]; !seen {
		r.stamps[path] = stamp
		if err == nil {
			r.files = append(r.files, path)
		}
	}
	return data, err
}

// ReadOptional parses a file that may be missing. Its unused keys are not reported.
func (r *Reader) ReadOptional(path string) Value {
	text, err := r.readFile(path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			r.Fail(Value{}, "%v", err)
		}
		return Value{}
	}
	node := r.parse(path, text)
	if node != nil {
		r.findSecrets(node)
	}
	return Value{Node: node}
}

// parse returns nil after recording a syntax error.
func (r *Reader) parse(path string, text []byte) *json5.Node {
	node, err := json5.Parse(path, text)
	if syntax, ok := errors.AsType[*json5.Error](err); ok {
		r.Fail(Value{Node: &json5.Node{Pos: syntax.Pos}}, "%s", syntax.Message)
	}
	return node
}

// include returns v with every $include replaced. chain lists the files that led here.
func (r *Reader) include(v Value, chain []string, depth int) *json5.Node {
	if depth > json5.MaxDepth {
		r.Fail(v, "nested more than %d deep", json5.MaxDepth)
		return v.Node
	}
	for i, item := range v.Items() {
		v.Node.Items[i] = r.include(item, chain, depth+1)
	}
	var paths []Value
	var own []json5.Member
	for _, member := range v.Node.Members {
		child := v.child(member.Key, member.Value)
		if member.Repeated {
			r.Warn(child, "set more than once; only this one counts")
		}
		switch {
		case member.Key != "$include":
			member.Value = r.include(child, chain, depth+1)
			own = append(own, member)
		case child.Node.Kind == json5.Array:
			paths = child.Items()
		default:
			paths = []Value{child}
		}
	}
	v.Node.Members = own
	var parts []*json5.Node
	for _, path := range paths {
		file, node := r.readIncluded(path, chain)
		if node == nil {
			continue
		}
		node = r.include(Value{Node: node, Key: v.Key}, append(slices.Clip(chain), file), depth)
		if own != nil && node.Kind != json5.Object {
			r.Fail(path, "the file must hold an object to merge with the keys beside it")
		}
		parts = append(parts, node)
	}
	if own != nil || parts == nil {
		parts = append(parts, v.Node)
	}
	return merge(parts)
}

// readIncluded parses the file that v names. Its node is nil after an error.
func (r *Reader) readIncluded(v Value, chain []string) (path string, node *json5.Node) {
	if r.errs != nil || !r.want(v, json5.String) {
		return "", nil
	}
	path = filepath.Clean(v.Node.Text)
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(chain[len(chain)-1]), path)
	}
	text, err := r.includedText(path, chain)
	if err != nil {
		r.Fail(v, "%v", err)
		return "", nil
	}
	return path, r.parse(path, text)
}

func (r *Reader) includedText(path string, chain []string) ([]byte, error) {
	switch {
	case slices.Contains(chain, path):
		return nil, fmt.Errorf("%s includes itself", path)
	case len(chain) > maxIncludeDepth:
		return nil, fmt.Errorf("includes go more than %d deep", maxIncludeDepth)
	case !r.mayInclude(path):
		return nil, fmt.Errorf("%s is outside %s; name its folder in BROOD_INCLUDE_ROOTS to allow it", path, r.Dir)
	}
	text, err := r.readFile(path)
	if err != nil {
		return nil, err
	}
	r.includedBytes += max(len(text), includeCost)
	if r.includedBytes > maxIncludedBytes {
		return nil, fmt.Errorf("the included files come to more than %d MiB", maxIncludedBytes>>20)
	}
	return text, nil
}

// mayInclude follows symbolic links. A missing file passes, to fail with a better message when read.
func (r *Reader) mayInclude(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return true
	}
	roots := slices.Concat(
		[]string{r.Dir},
		filepath.SplitList(os.Getenv("BROOD_INCLUDE_ROOTS")),
		filepath.SplitList(os.Getenv("OPENCLAW_INCLUDE_ROOTS")),
	)
	return slices.ContainsFunc(roots, func(root string) bool {
		root, err := filepath.EvalSymlinks(root)
		return err == nil && Within(root, target)
	})
}

// merge joins values in order: objects merge, lists concatenate, and anything else replaces what came before.
func merge(parts []*json5.Node) *json5.Node {
	last := parts[len(parts)-1]
	first := len(parts) - 1
	for first > 0 && parts[first-1].Kind == last.Kind {
		first--
	}
	if first == len(parts)-1 {
		return last
	}
	merged := *last
	merged.Items, merged.Members = nil, nil
	values := map[string][]*json5.Node{}
	for _, part := range parts[first:] {
		merged.Items = append(merged.Items, part.Items...)
		for _, member := range part.Members {
			if values[member.Key] == nil {
				merged.Members = append(merged.Members, member)
			}
			values[member.Key] = append(values[member.Key], member.Value)
		}
	}
	for i, member := range merged.Members {
		merged.Members[i].Value = merge(values[member.Key])
	}
	return &merged
}
