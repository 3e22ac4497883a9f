// Package console is the web console: static pages that call the public API, and their sign-in.
package console

import (
	"embed"
	"net/http"
	"path"

	"github.com/brood-agents/brood/services/router/auth"
)

//go:embed static
var files embed.FS

// policy lets a page load and call this origin only, and parse no string as HTML or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Server is safe for concurrent use.
type Server struct {
	Gate *auth.Gate
	// Explain gives an error's HTTP status and the words that are safe to show.
	Explain func(*http.Request, error) (status int, message string)
}

// Register adds the console's routes. Its files hold no data.
func (s *Server) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", serveFile)
	mux.HandleFunc("GET /console/{file...}", serveFile)
	mux.HandleFunc("POST /console/sign-in", s.signIn)
	mux.HandleFunc("POST /console/sign-out", s.signOut)
}

func serveFile(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-cache")
	if req.URL.Path == "/console/" {
		http.Redirect(w, req, "/", http.StatusFound)
		return
	}
	http.ServeFileFS(w, req, files, path.Join("static", path.Clean("/"+req.PathValue("file"))))
}
