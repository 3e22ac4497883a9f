package router

import (
	"net/http"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/auth"
)

const (
	preflightLifeSeconds = 600
	// keyParameter stands in for the header Authorization, which a browser's EventSource cannot send.
	keyParameter = "access_token"
)

// crossOriginPaths start the paths that pages of other origins may call. The console is not among them.
var crossOriginPaths = []string{"/v1/", "/a2a", "/.well-known/agent-card.json", "/openapi.json"}

// allowOrigins answers preflights and adds the headers of CORS, for the origins in the config. It allows no
// cookies: a page can do only what the key that it sends can.
func (r *Router) allowOrigins(next http.Handler) http.Handler {
	withCORS := cors.New(cors.Options{
		AllowOriginFunc: func(origin string) bool {
			allowed := r.Config.Current().Gateway.CORSOrigins
			return slices.Contains(allowed, origin) || slices.Contains(allowed, "*")
		},
		AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete},
		AllowedHeaders: []string{"*"}, // SDKs send many of their own
		ExposedHeaders: []string{"*"},
		MaxAge:         preflightLifeSeconds,
	}).Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		startsPath := func(prefix string) bool { return strings.HasPrefix(req.URL.Path, prefix) }
		if len(r.Config.Current().Gateway.CORSOrigins) > 0 && slices.ContainsFunc(crossOriginPaths, startsPath) {
			withCORS.ServeHTTP(w, req)
		} else {
			next.ServeHTTP(w, req)
		}
	})
}

// takeKeyFromQuery has a request for the event stream send the key in its query as its Authorization.
func takeKeyFromQuery(req *http.Request) *http.Request {
	query := req.URL.Query()
	if !query.Has(keyParameter) {
		return req
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+query.Get(keyParameter))
	return req
}

// checkKeyInQuery refuses a lasting key there, since proxies log URLs. It returns the rest of the query.
func checkKeyInQuery(req *http.Request) (rest string, _ error) {
	query := req.URL.Query()
	if !query.Has(keyParameter) {
		return req.URL.RawQuery, nil
	}
	if !auth.From(req.Context()).IsShortLived() {
		return "", refusal.New(refusal.Forbidden,
			"%s takes only a key for one user that ends within a day; send any other as Authorization", keyParameter)
	}
	query.Del(keyParameter)
	return query.Encode(), nil
}
