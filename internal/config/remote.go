package config

import (
	"net/url"

	"golang.org/x/net/http/httpguts"

	"github.com/brood-agents/brood/internal/config/document"
)

// A Remote is an agent on another server, which speaks A2A.
type Remote struct {
	// URL is that of its card, or the one below which the card lies at /.well-known/agent-card.json.
	URL     document.URL      `key:"url"`
	Headers map[string]Secret `key:"headers"`
	Users   Audience          `key:"users"`
	// CostUSD is what each message to it counts as. If it is nil, no dollar limit can be kept.
	CostUSD *float64 `key:"costPerMessageUsd"`
}

// readRemote takes an agent's runtime, of the type a2a.
func (l *loader) readRemote(runtime document.Value) *Remote {
	remote := &Remote{Users: ForAll}
	l.Decode(runtime, remote)
	address, err := url.Parse(string(remote.URL))
	switch {
	case remote.URL == "":
		l.Fail(runtime, "a runtime of the type a2a needs a url")
	case err == nil && (address.User != nil || address.RawQuery != ""):
		l.Fail(runtime.Peek("url"), "can have no password or query; put credentials in headers")
	}
	for name, value := range remote.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(string(value)) {
			l.Fail(runtime.Peek("headers"), "the name or the value of %.64q has a character that no header can", name)
		}
	}
	return remote
}
