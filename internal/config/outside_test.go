package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
)

func TestSettingsForOutsideCallersAndRemoteAgents(t *testing.T) {
	parse := func(keys string) (*config.Config, error) {
		return config.Parse(t.TempDir()+"/brood.json5", []byte("{"+keys+"}"))
	}
	remote := func(keys string) string {
		return `agents: {list: [{id: "far", runtime: {type: "a2a", ` + keys + `}}]}`
	}
	cfg, err := parse(`gateway: {cors: {origins: ["HTTP://Localhost:80/", "capacitor://localhost", "*"]}},` +
		remote(`url: "https://far.example/", headers: {Cookie: "a-long-cookie"}, costPerMessageUsd: 0`))
	require.NoError(t, err)
	assert.Equal(t, []string{"http://localhost", "capacitor://localhost", "*"}, cfg.Gateway.CORSOrigins)
	assert.Equal(t, new(0.0), cfg.Agent("far").Remote.CostUSD)
	assert.Equal(t, "with [secret]", cfg.Mask("with a-long-cookie"))

	for keys, want := range map[string]string{
		`gateway: {cors: {origins: ["shop.example"]}}`:              "a scheme and a host",
		`gateway: {cors: {origins: ["https://shop.example/page"]}}`: "no path",
		`gateway: {cors: {origins: ["https://*.shop.example"]}}`:    "wildcard",
		`gateway: {cors: {origins: ["null"]}}`:                      "a scheme and a host",
		`gateway: {a2a: {publicCards: ["nobody"]}}`:                 "no agent",
		remote(``):                                                  "needs a url",
		remote(`url: "file:///card.json"`):                          "http://",
		remote(`url: "https://a:b@far.example"`):                    "put credentials in headers",
		remote(`url: "https://far.example", headers: {"a b": "c"}`): "no header can",
		remote(`url: "https://far.example", costPerMessageUsd: -1`): "costPerMessageUsd",
	} {
		_, err := parse(keys)
		assert.ErrorContains(t, err, want, keys)
	}
}
