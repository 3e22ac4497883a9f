package console

import (
	"fmt"
	"net/http"
	"strings"
)

// signIn trades the form field "secret" for a pass.
func (s *Server) signIn(w http.ResponseWriter, req *http.Request) {
	pass, err := s.Gate.SignIn(req, strings.TrimSpace(req.PostFormValue("secret")))
	if err != nil {
		s.refuse(w, req, err)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprint(w, pass)
}

func (s *Server) signOut(w http.ResponseWriter, req *http.Request) {
	err := s.Gate.SignOut(req.Context())
	if err != nil {
		s.refuse(w, req, err)
	}
}

func (s *Server) refuse(w http.ResponseWriter, req *http.Request, err error) {
	status, message := s.Explain(req, err)
	http.Error(w, message, status)
}
