package files

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/refusal"
)

// urlPattern is matched against a decoded path, so %2F is a slash like any other.
var urlPattern = regexp.MustCompile(`(?s)^/v1/agents/([^/]+)/files(?:/(.*))?$`)

// RouteOf returns the route of a request for Server.ServeHTTP, and "" for any other.
func RouteOf(req *http.Request) string {
	const pattern = " /v1/agents/{agent}/files/{path...}"
	if !strings.HasPrefix(req.URL.Path, "/v1/agents/") || !urlPattern.MatchString(req.URL.Path) {
		return ""
	}
	switch req.Method {
	case http.MethodGet, http.MethodHead:
		return http.MethodGet + pattern
	case http.MethodPut, http.MethodDelete:
		return req.Method + pattern
	default:
		return ""
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	parts := urlPattern.FindStringSubmatch(req.URL.Path)
	agentID, filePath := parts[1], parts[2]
	var err error
	switch {
	case strings.HasPrefix(filePath, "/"):
		err = folder.CheckPath(filePath)
	case req.Method == http.MethodPut:
		err = s.servePut(w, req, &broodv1.PutFileRequest{AgentId: agentID, Path: filePath})
	case req.Method == http.MethodDelete:
		err = s.serveDelete(w, req, &broodv1.RemoveFileRequest{AgentId: agentID, Path: filePath})
	default:
		err = s.serveGet(w, req, &broodv1.ListFilesRequest{AgentId: agentID, Path: filePath})
	}
	if err != nil {
		s.Refuse(w, req, err)
	}
}

func (s *Server) serveGet(w http.ResponseWriter, req *http.Request, asked *broodv1.ListFilesRequest) error {
	if err := readQuery(req, asked, "recursive", "pageSize", "page_size", "pageToken", "page_token"); err != nil {
		return err
	}
	at, entry, err := s.find(req.Context(), asked)
	switch {
	case err != nil:
		return err
	case entry.Kind == folder.Link:
		return refusal.New(refusal.WrongState, "%q is a link, and brood follows none", at.path)
	case entry.Kind == folder.File:
		return s.serveFile(w, req, at)
	}
	page, err := s.list(req.Context(), at, asked)
	if err != nil {
		return err
	}
	return writeJSON(w, page)
}

// serveFile makes sure that no browser shows the file as a page: the console lives at the same origin.
func (s *Server) serveFile(w http.ResponseWriter, req *http.Request, at place) error {
	content, entry, err := s.Folders.Open(req.Context(), at.folder, at.path)
	if err != nil {
		return err
	}
	defer content.Close()
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	name := map[string]string{"filename": path.Base(at.path)}
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", name))
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cache-Control", "private, no-cache")
	header.Set("Etag", fmt.Sprintf(`"%x-%x-%.8x"`, entry.ModifiedAt.UnixNano(), entry.Size, entry.Digest))
	http.ServeContent(w, req, "", entry.ModifiedAt, content)
	return nil
}

func (s *Server) servePut(w http.ResponseWriter, req *http.Request, asked *broodv1.PutFileRequest) error {
	if err := readQuery(req, asked, "mode", "target"); err != nil {
		return err
	}
	if err := refuseHeaders(req, "Content-Range", "Content-Encoding", "If-Match", "If-None-Match"); err != nil {
		return err
	}
	if strings.HasPrefix(req.Header.Get("Content-Type"), "multipart/form-data") {
		return refusal.New(refusal.Invalid, "send the file's own bytes as the body, and not a form")
	}
	if strings.HasSuffix(asked.GetPath(), "/") {
		asked.Kind = broodv1.FileKind_FILE_KIND_DIRECTORY
	} else if asked.GetTarget() != "" {
		asked.Kind = broodv1.FileKind_FILE_KIND_LINK
	}
	asked.Size = new(max(req.ContentLength, 0))
	file, err := s.put(req.Context(), asked, bodyOf(w, req))
	if err != nil {
		return err
	}
	return writeJSON(w, &broodv1.PutFileResponse{File: file})
}

func (s *Server) serveDelete(w http.ResponseWriter, req *http.Request, asked *broodv1.RemoveFileRequest) error {
	if err := readQuery(req, asked, "recursive"); err != nil {
		return err
	}
	if err := refuseHeaders(req, "If-Match"); err != nil {
		return err
	}
	answer, err := s.RemoveFile(req.Context(), asked)
	if err != nil {
		return err
	}
	return writeJSON(w, answer)
}

// readQuery fills in a request's user and project, and the fields that are named.
func readQuery(req *http.Request, into proto.Message, names ...string) error {
	values, err := url.ParseQuery(req.URL.RawQuery)
	if err != nil {
		return refusal.New(refusal.Invalid, "the query is malformed: %v", err)
	}
	for name := range values {
		if name != "user" && name != "project" && !slices.Contains(names, name) {
			return refusal.New(refusal.Invalid, "this call has no query parameter %.64q", name)
		}
	}
	if err := runtime.PopulateQueryParameters(into, values, &utilities.DoubleArray{}); err != nil {
		return refusal.New(refusal.Invalid, "%v", err)
	}
	return nil
}

// refuseHeaders is for those that would change what a call does, if it heeded them.
func refuseHeaders(req *http.Request, names ...string) error {
	for _, name := range names {
		if req.Header.Get(name) != "" {
			return refusal.New(refusal.Invalid, "this call does not take the header %s", name)
		}
	}
	return nil
}

func writeJSON(w http.ResponseWriter, answer proto.Message) error {
	data, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(answer)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data) // the reader may be gone
	return nil
}
