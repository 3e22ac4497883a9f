package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/configtest"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
)

func TestADigestCoversAllOfARequestButHowToAnswer(t *testing.T) {
	digestOf := func(req proto.Message) []byte {
		key, err := keyFor(rights.Operator(), "k", req)
		require.NoError(t, err)
		return key.Digest
	}
	sent := digestOf(&broodv1.SendRequest{Text: "go"})
	assert.Equal(t, sent, digestOf(&broodv1.SendRequest{Text: "go", Wait: true}))
	assert.NotEqual(t, sent, digestOf(&broodv1.SendRequest{Text: "go", Label: "other"}))
	assert.NotEqual(t, sent, digestOf(&broodv1.SpawnRequest{Task: "go"}), "its bytes are the same, but not its type")
}

func TestWhatTheCallerNamesBeatsTheBindings(t *testing.T) {
	cfg := configtest.Parse(t, `{
		agents: {entries: {home: {default: true}, ops: {}}},
		bindings: [{agentId: "ops", match: {channel: "slack"}}],
	}`)
	slack := &broodv1.Origin{Channel: "slack", Peer: &broodv1.Peer{Kind: "channel", Id: "c1"}}
	for _, c := range []struct {
		agentID, session string
		origin           *broodv1.Origin
		want             string
	}{
		{"", "", nil, "agent:home:main"},
		{"", "", slack, "agent:ops:slack:channel:c1"},
		{"home", "", slack, "agent:home:slack:channel:c1"},
		{"", "notes", slack, "agent:ops:notes"},
		{"", "agent:ops:notes", nil, "agent:ops:notes"},
	} {
		agent, key, err := Destination(cfg, c.agentID, c.session, c.origin)
		require.NoError(t, err)
		assert.Equal(t, c.want, key)
		assert.Equal(t, strings.Split(c.want, ":")[1], agent.ID)
	}
	_, _, err := Destination(cfg, "home", "agent:ops:notes", nil)
	assert.Equal(t, refusal.Invalid, refusal.Reason(err))
}
