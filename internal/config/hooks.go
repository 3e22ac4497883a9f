package config

import (
	"net/url"
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
)

// Hooks governs /hooks/wake and /hooks/agent.
type Hooks struct {
	Enabled            bool     `key:"enabled"`
	Token              Secret   `key:"token"`
	Agents             []string `key:"allowedAgentIds" as:"id"` // nil allows all
	DefaultSession     string   `key:"defaultSessionKey"`
	AllowSessionKey    bool     `key:"allowRequestSessionKey"`
	SessionKeyPrefixes []string `key:"allowedSessionKeyPrefixes"`
}

// Allow reports whether a hook may reach an agent.
func (h Hooks) Allow(agent *Agent) bool {
	return h.Agents == nil || slices.ContainsFunc(h.Agents, func(id string) bool { return id == "*" || slug(id, "") == agent.ID })
}

// A Webhook is a URL that is told of sub-agents. The URL may hold a credential.
type Webhook struct {
	URL    Secret   `key:"url"`
	Secret Secret   `key:"secret"`
	Events []string `key:"events" enum:"subagent_spawned,subagent_ended"` // nil is both
}

func (l *loader) readHooks() {
	v, hooks := l.get(l.root, "hooks"), &l.cfg.Hooks
	l.decode(v, hooks)
	var path located[string]
	if l.decode(l.get(v, "path"), &path); path.V != "" && strings.Trim(path.V, "/") != "hooks" {
		l.warn(path.At, "brood serves hooks at /hooks")
	}
	switch {
	case !hooks.Enabled:
	case hooks.Token == "":
		l.warn(v, "hooks stay off until they have a token")
		hooks.Enabled = false
	case hooks.Token == l.cfg.Gateway.Token:
		l.fail(v.peek("token"), "must differ from gateway.auth.token, which has every right")
	}
}

func (l *loader) readWebhooks() {
	l.cfg.Webhooks = map[string]Webhook{}
	for name, v := range l.each(l.get(l.root, "webhooks")) {
		var hook Webhook
		l.decode(v, &hook)
		switch u, err := url.Parse(string(hook.URL)); {
		case name != slug(name, ""):
			l.fail(v, "a webhook's name is made of a-z, 0-9, _ and -")
		case hook.URL == "":
			l.warn(v, "has no url, so it is not used")
		case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
			l.fail(v.peek("url"), "must be an http or https URL")
		default:
			l.cfg.Webhooks[name] = hook
		}
	}
}

// Subscribers names, in order, the webhooks that are told of each event.
func (c *Config) Subscribers() map[storev1.Event][]string {
	all := map[storev1.Event][]string{}
	for word, event := range map[string]storev1.Event{
		"subagent_spawned": storev1.Event_EVENT_SUBAGENT_SPAWNED, "subagent_ended": storev1.Event_EVENT_SUBAGENT_ENDED,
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
