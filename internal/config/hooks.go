package config

import (
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config/document"
)

// Hooks governs /hooks/wake and /hooks/agent.
type Hooks struct {
	Enabled            bool     `key:"enabled"`
	Token              Secret   `key:"token"`
	Agents             []string `key:"allowedAgentIds" as:"id"` // nil allows all
	User               string   `key:"user"`                    // whose work hooks start; see route.HookUser
	DefaultSession     string   `key:"defaultSessionKey"`
	AllowSessionKey    bool     `key:"allowRequestSessionKey"`
	SessionKeyPrefixes []string `key:"allowedSessionKeyPrefixes"`
}

// Allow reports whether a hook may reach an agent.
func (h Hooks) Allow(agent *Agent) bool {
	namesAgent := func(id string) bool { return id == "*" || slug(id, "") == agent.ID }
	return h.Agents == nil || slices.ContainsFunc(h.Agents, namesAgent)
}

// SessionMemory has a reset save the end of its conversation as a note.
type SessionMemory struct {
	Enabled  bool `key:"enabled"`
	Messages int  `key:"messages" range:"1,200"`
}

func (l *loader) readSessionMemory(internal document.Value) {
	all := struct {
		Enabled bool `key:"enabled"`
	}{true}
	l.Decode(internal, &all)
	entry := l.Get(internal, "entries", "session-memory")
	l.cfg.SessionMemory = SessionMemory{Enabled: entry.IsSet(), Messages: 15}
	l.Decode(entry, &l.cfg.SessionMemory)
	l.cfg.SessionMemory.Enabled = l.cfg.SessionMemory.Enabled && all.Enabled
}

// A Webhook is a URL that is told of sub-agents. The URL may hold a credential.
type Webhook struct {
	URL    Secret   `key:"url"`
	Secret Secret   `key:"secret"`
	Events []string `key:"events" enum:"subagent_spawned,subagent_ended"` // nil is both
}

func (l *loader) readHooks() {
	v, hooks := l.Get(l.Root, "hooks"), &l.cfg.Hooks
	l.Decode(v, hooks)
	l.readSessionMemory(l.Get(v, "internal"))
	var path document.Located[string]
	l.Decode(l.Get(v, "path"), &path)
	if path.V != "" && strings.Trim(path.V, "/") != "hooks" {
		l.Warn(path.At, "brood serves hooks at /hooks")
	}
	switch {
	case !hooks.Enabled:
	case hooks.Token == "":
		l.WarnBroken(v, "hooks stay off until they have a token")
		hooks.Enabled = false
	case hooks.Token == l.cfg.Gateway.Token:
		l.Fail(v.Peek("token"), "must differ from gateway.auth.token, which has every right")
	case string(hooks.Token) == strings.TrimSpace(l.Getenv("BROOD_TOKEN")):
		l.Fail(v.Peek("token"), "must differ from BROOD_TOKEN, which has every right")
	}
}

func (l *loader) readWebhooks() {
	l.cfg.Webhooks = map[string]Webhook{}
	for name, v := range l.Each(l.Get(l.Root, "webhooks")) {
		var hook Webhook
		l.Decode(v, &hook)
		switch {
		case name != slug(name, ""):
			l.Fail(v, "a webhook's name is made of a-z, 0-9, _ and -")
		case hook.URL == "":
			l.Warn(v, "has no url, so it is not used")
		case !document.IsHTTP(string(hook.URL)):
			l.Fail(v.Peek("url"), "must be an http or https URL")
		default:
			l.cfg.Webhooks[name] = hook
		}
	}
}

// Subscribers names, in order, the webhooks that are told of each event.
func (c *Config) Subscribers() map[storev1.Event][]string {
	all := map[storev1.Event][]string{}
	for word, event := range map[string]storev1.Event{
		"subagent_spawned": storev1.Event_EVENT_SUBAGENT_SPAWNED,
		"subagent_ended":   storev1.Event_EVENT_SUBAGENT_ENDED,
	} {
		for name, hook := range c.Webhooks {
			if hook.Events == nil || slices.Contains(hook.Events, word) {
				all[event] = append(all[event], name)
			}
		}
		slices.Sort(all[event])
	}
	return all
}
