package config

import (
	"cmp"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
	"github.com/brood-agents/brood/internal/egress"
	"github.com/brood-agents/brood/internal/json5"
)

// ExecLimits bind a command together with all that it starts. Zero leaves a limit to the worker's size.
type ExecLimits struct {
	MemoryMiB int `key:"memoryMiB" range:"16,1e9"`
	Processes int `key:"processes" range:"8,1e9"` // threads count too
	FileMiB   int `key:"fileMiB" range:"1,1e9"`
}

// ExecNetwork says what a command may connect to.
type ExecNetwork struct{ egress.Rules }

// Decode reads a word, or a list of all that may be reached.
func (n *ExecNetwork) Decode(r *document.Reader, v document.Value) {
	if v.Node.Kind != json5.Array {
		v.Tag = `enum:"public,none,all"`
		word := r.DecodeString(v)
		n.Rules = egress.Rules{Public: word == "public", None: word == "none", All: word == "all"}
		return
	}
	var entries []document.Located[string]
	r.Decode(v, &entries)
	n.Rules = egress.Rules{}
	for _, entry := range entries {
		text := fold(entry.V)
		host, err := egress.ParseHost(text)
		switch {
		case text == "public":
			n.Public = true
		case text == "all" || text == "none":
			r.Fail(entry.At, "%q stands in place of the list, not in it", text)
		case err != nil:
			r.Fail(entry.At, "%.80q is not a host: %v", entry.V, err)
		default:
			n.Hosts = append(n.Hosts, host)
		}
	}
}

// Proxy is the way of commands to public addresses. With no URL they connect directly.
type Proxy struct {
	HTTP, HTTPS Secret // URLs, which may hold a password
	Except      string // hosts, written as in NO_PROXY
}

// readProxy takes the proxy that the config names, or else the one that brood's own calls use.
func (l *loader) readProxy() {
	var file struct {
		Enabled bool   `key:"enabled"` // wantsProxy reads it
		URL     Secret `key:"proxyUrl" as:"setting"`
	}
	block := l.Get(l.Root, "proxy")
	l.Decode(block, &file)
	variable := func(name string) Secret { return Secret(cmp.Or(l.Getenv(name), l.Getenv(strings.ToLower(name)))) }
	proxy := Proxy{
		HTTP:   cmp.Or(variable("HTTP_PROXY"), variable("ALL_PROXY")),
		HTTPS:  cmp.Or(variable("HTTPS_PROXY"), variable("ALL_PROXY")),
		Except: string(variable("NO_PROXY")),
	}
	if url := cmp.Or(file.URL, variable("OPENCLAW_PROXY_URL")); l.wantsProxy() && url != "" {
		proxy = Proxy{HTTP: url, HTTPS: url}
	}
	l.cfg.Proxy = proxy
	for _, url := range []Secret{proxy.HTTP, proxy.HTTPS} {
		if hasPassword := strings.Contains(string(url), "@"); hasPassword {
			l.AddSecret(string(url))
		}
	}
	if l.wantsProxy() && proxy.HTTP == "" && proxy.HTTPS == "" {
		l.Warn(block, "has no proxyUrl, so commands get no network")
		for _, agent := range l.cfg.Agents {
			agent.Exec.Network.Rules = egress.Rules{None: true}
		}
	}
}

// wantsProxy reports whether the config says that all traffic is to pass a proxy.
func (l *loader) wantsProxy() bool {
	proxy := l.Root.Peek("proxy")
	return proxy.Peek("proxyUrl").IsSet() && !isFalse(proxy.Peek("enabled")) || l.cfg.Truthy("proxy.enabled")
}
