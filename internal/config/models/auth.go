package models

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
)

// A keyring is the auth section, or an agent's auth-profiles.json.
type keyring struct {
	profiles map[string][]profile // by provider, in the file's order
	order    map[string][]string  // by provider
}

type profile struct {
	id  string
	key document.Secret // empty if it is kept elsewhere
}

func readKeyring(r *document.Reader, v document.Value) keyring {
	var file struct {
		Profiles document.Value      `key:"profiles"`
		Order    map[string][]string `key:"order"`
	}
	r.Decode(v, &file)
	ring := keyring{map[string][]profile{}, map[string][]string{}}
	for name, ids := range file.Order {
		ring.order[NormalizeProvider(name)] = ids
	}
	for id, v := range r.Each(file.Profiles) {
		var entry struct {
			Provider string          `key:"provider"`
			Mode     string          `key:"mode,type" enum:"api_key,token,oauth,aws-sdk,api-key=api_key"`
			Key      document.Secret `key:"key"`
			KeyRef   document.Secret `key:"keyRef"`
			Token    document.Secret `key:"token"`
			TokenRef document.Secret `key:"tokenRef"`
		}
		r.Decode(v, &entry)
		if entry.Mode == "oauth" || entry.Mode == "aws-sdk" {
			r.WarnBroken(v, "brood cannot sign in with %s; use an API key", entry.Mode)
			continue
		}
		prefix, _, _ := strings.Cut(id, ":")
		name := NormalizeProvider(cmp.Or(entry.Provider, prefix))
		key := cmp.Or(entry.KeyRef, entry.TokenRef, entry.Key, entry.Token)
		ring.profiles[name] = append(ring.profiles[name], profile{id, key})
	}
	return ring
}

// profileKeys lists the keys of the agent's and the shared profiles. An order leaves out those that it does not name.
func (g *Registry) profileKeys(agent *Agent, name string) []document.Secret {
	var keys []document.Secret
	profiles := slices.Concat(agent.auth.profiles[name], g.auth.profiles[name])
	order := agent.auth.order[name]
	if len(order) == 0 && len(g.auth.order[name]) > 0 {
		// The shared order cannot be expected to name an agent's own keys, which stay first.
		order = g.auth.order[name]
		for _, profile := range agent.auth.profiles[name] {
			if !slices.Contains(order, profile.id) {
				keys = append(keys, profile.key)
			}
		}
	}
	rank := func(p profile) int { return slices.Index(order, p.id) }
	slices.SortStableFunc(profiles, func(a, b profile) int { return rank(a) - rank(b) })
	for _, profile := range profiles {
		if len(order) == 0 || rank(profile) >= 0 {
			keys = append(keys, profile.key)
		}
	}
	return keys
}

// Credentials lists the keys that an agent may use with a provider, in rotation order. It
// has one empty key for a provider that needs none, and is empty if a needed key is missing.
func (g *Registry) Credentials(agent *Agent, name string) []Credential {
	name = NormalizeProvider(name)
	known, isKnown := g.known(name)
	p := cmp.Or(g.providers[name], &provider{})
	keys := append(g.profileKeys(agent, name), p.APIKey.V)
	// A provider with both an address and a key of its own may be a proxy, which must not get the vendor's key.
	if p.BaseURL == "" || !p.APIKey.At.IsSet() {
		for _, variable := range known.variables {
			keys = append(keys, document.Secret(strings.TrimSpace(g.env[variable])))
		}
	}

	var credentials []Credential
	for i, key := range keys {
		if key != "" && !slices.Contains(keys[:i], key) {
			sum := sha256.Sum256([]byte(key))
			credentials = append(credentials, Credential{ID: fmt.Sprintf("%s:%x", name, sum[:6]), Key: key})
		}
	}
	declared := p.APIKey.At.IsSet() || len(agent.auth.profiles[name])+len(g.auth.profiles[name]) > 0
	mayLackKey := known.variables == nil || known.keyIsOptional || p.BaseURL.IsLoopback()
	keyless := (isKnown || g.providers[name] != nil) && mayLackKey
	if credentials == nil && keyless && !declared {
		return []Credential{{ID: name}}
	}
	return credentials
}

// MissingKey says what to do when Credentials is empty.
func MissingKey(provider string) string {
	where := "models.providers." + provider + ".apiKey"
	if known, _ := builtinProvider(provider, ""); known.variables != nil {
		where = known.variables[0] + " or " + where
	}
	return fmt.Sprintf("there is no key for %s: set %s", provider, where)
}
