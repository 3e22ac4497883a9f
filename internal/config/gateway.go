package config

import (
	"net/url"
	"strings"

	"github.com/brood-agents/brood/internal/config/document"
)

// ServedA2A governs the agents' cards.
type ServedA2A struct {
	// BaseURL is where clients reach the API. If it is empty, a card names the host that it was asked at.
	BaseURL document.URL
	// PublicCards has the ids of the agents whose names and descriptions need no key.
	PublicCards []string
}

// readOutsideCallers reads what browsers and A2A clients are allowed.
func (l *loader) readOutsideCallers() {
	gateway := &l.cfg.Gateway
	var file struct {
		CORS struct {
			Origins []document.Located[string] `key:"origins"`
		} `key:"cors"`
		A2A struct {
			BaseURL     document.URL               `key:"baseUrl"`
			PublicCards []document.Located[string] `key:"publicCards" as:"id"`
		} `key:"a2a"`
	}
	l.Decode(l.Get(l.Root, "gateway"), &file)
	gateway.A2A.BaseURL = file.A2A.BaseURL
	for _, id := range file.A2A.PublicCards {
		gateway.A2A.PublicCards = append(gateway.A2A.PublicCards, l.namedAgent(id).ID)
	}
	for _, written := range file.CORS.Origins {
		origin, valid := parseOrigin(written.V)
		if !valid {
			l.Fail(written.At, `must be "*", or a scheme and a host with no path or wildcard, as "https://example.com"`)
		}
		gateway.CORSOrigins = append(gateway.CORSOrigins, origin)
	}
}

// parseOrigin gives an origin the spelling that a browser sends.
func parseOrigin(text string) (origin string, valid bool) {
	origin = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/")
	if origin == "*" {
		return origin, true
	}
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host || strings.Contains(origin, "*") {
		return "", false
	}
	return Origin(parsed), true
}

// Origin returns a URL's scheme, host and port, in one spelling.
func Origin(address *url.URL) string {
	usualPorts := map[string]string{"http": ":80", "https": ":443"}
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), usualPorts[address.Scheme])
}
