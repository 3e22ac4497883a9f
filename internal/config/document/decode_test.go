package document_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config/document"
)

type settings struct {
	Mode    string         `key:"mode,kind" enum:"fast,slow,quick=fast"`
	Wait    time.Duration  `key:"waitSeconds" unit:"1s" range:"1,60"`
	ID      string         `key:"id" as:"id"`
	Folder  string         `key:"folder" as:"path"`
	Names   []string       `key:"names"`
	Weights map[string]int `key:"weights"`
}

func open(t *testing.T, text string) *document.Reader {
	t.Helper()
	r := document.NewReader(filepath.Join(t.TempDir(), "f"))
	require.NoError(t, r.OpenText([]byte(text)))
	return r
}

func TestASecondLayerMergesAndLeavesTheFirstAsItWas(t *testing.T) {
	r := open(t, `{
		base: {KIND: " Quick", waitSeconds: 1.5, names: ["a", "b"], weights: {a: 1}},
		own: {id: 123456789012345678901, folder: "x", names: ["c"], weights: {b: 2}}}`)
	var base settings
	r.Decode(r.Get(r.Root, "base"), &base)
	own := base
	r.Decode(r.Get(r.Root, "own"), &own)

	require.NoError(t, r.Finish())
	assert.Empty(t, r.Warnings)
	assert.Equal(t, settings{
		Mode: "fast", Wait: 1500 * time.Millisecond, ID: "123456789012345678901", Folder: filepath.Join(r.Dir, "x"),
		Names: []string{"c"}, Weights: map[string]int{"a": 1, "b": 2},
	}, own)
	assert.Equal(t, []string{"a", "b"}, base.Names)
	assert.Equal(t, map[string]int{"a": 1}, base.Weights)
}

func TestEveryFaultIsReportedOnceWithItsPlace(t *testing.T) {
	r := open(t, `{mode: "fats", waitSeconds: 61}`)
	r.Decode(r.Root, &settings{})
	r.Decode(r.Root, &settings{})
	assert.EqualError(t, r.Finish(),
		r.Path+`:1:8: mode: "fats" is not one of fast, slow; did you mean "fast"?`+"\n"+
			r.Path+":1:29: waitSeconds: must be from 1 to 60, not 61")
}

func TestAKeyIsUnusedOnlyIfNoCallerAskedForIt(t *testing.T) {
	r := open(t, `{id: "a", other: 1, nmaes: [], peeked: 1}`)
	r.Decode(r.Root, &settings{})
	r.Get(r.Root, "other")
	r.Root.Peek("peeked")
	require.NoError(t, r.Finish())
	assert.Equal(t, []string{`f:1:28: nmaes: not used; did you mean "names"?`, "f:1:40: peeked: not used"}, r.Warnings)
}
