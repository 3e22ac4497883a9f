package config

import (
	"cmp"
	"time"
)

// Web configures web_fetch and web_search.
type Web struct {
	Fetch  Fetch
	Search Search
}

// Fetch configures web_fetch.
type Fetch struct {
	Enabled          bool          `key:"enabled"`
	MaxChars         int           `key:"maxChars" range:"1,1e9"`    // what a call gets unless it asks
	MaxCharsCap      int           `key:"maxCharsCap" range:"1,1e9"` // the most that it can ask for
	MaxResponseBytes int           `key:"maxResponseBytes" range:"1,1e9"`
	MaxRedirects     int           `key:"maxRedirects" range:"0,20"`
	Timeout          time.Duration `key:"timeoutSeconds" unit:"1s" range:"1,1e9"`
	UserAgent        string        `key:"userAgent"`
	// PrivateHosts lists each host or host:port that may be fetched although its address is private.
	PrivateHosts []string `key:"privateHosts" as:"id"`
}

func (l *loader) readWeb() {
	fetch := Fetch{Enabled: true, MaxResponseBytes: 750_000, MaxRedirects: 3, Timeout: 30 * time.Second}
	l.Decode(l.Get(l.Root, "tools", "web", "fetch"), &fetch)
	fetch.MaxCharsCap = cmp.Or(fetch.MaxCharsCap, max(fetch.MaxChars, 20_000))
	fetch.MaxChars = min(cmp.Or(fetch.MaxChars, 20_000), fetch.MaxCharsCap)
	l.cfg.Web = Web{fetch, l.readSearch()}
}
