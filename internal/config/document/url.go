package document

import (
	"net/netip"
	"net/url"
	"strings"
)

// A URL is the base address of a service, with no trailing slash.
type URL string

// Decode implements Decoder.
func (u *URL) Decode(r *Reader, v Value) {
	var text string
	r.Decode(v, &text)
	*u = URL(strings.TrimRight(strings.TrimSpace(text), "/"))
	// An unset variable has had its warning.
	if *u != "" && !u.Valid() && !variablePattern().MatchString(text) {
		r.Fail(v, "must be a URL that starts with http:// or https://")
	}
}

// Valid reports whether u is an http or https address in which every variable has been replaced.
func (u URL) Valid() bool { return IsHTTP(string(u)) && !strings.Contains(string(u), "${") }

// Host returns the host's name or address in lower case, or "".
func (u URL) Host() string {
	parsed, err := url.Parse(string(u))
	if err != nil {
		return ""
	}
	return strings.ToLower(parsed.Hostname())
}

// IsLoopback reports whether u names this machine.
func (u URL) IsLoopback() bool {
	addr, _ := netip.ParseAddr(u.Host())
	return addr.IsLoopback() || u.Host() == "localhost"
}

// IsHTTP reports whether an address is an http or https URL with a host.
func IsHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
