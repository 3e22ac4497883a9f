// Package files serves the folders that agents work in, over gRPC and as raw bytes over HTTP. It has the rules that
// hold wherever folders are kept: whose folder a request means, who may change which path, and how much fits.
package files

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/services/router/auth"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// Server implements FileService, and is the handler of the routes that RouteOf names.
type Server struct {
	broodv1.UnimplementedFileServiceServer
	Config  *reload.Source
	DB      *store.Store
	Folders folder.Files // should be Limited
	// Refuse answers an HTTP request with an error.
	Refuse func(http.ResponseWriter, *http.Request, error)
}

// ListFiles implements FileService.
func (s *Server) ListFiles(ctx context.Context, req *broodv1.ListFilesRequest) (*broodv1.ListFilesResponse, error) {
	at, entry, err := s.find(ctx, req)
	if err != nil {
		return nil, err
	}
	if !isDirectory(entry) {
		return &broodv1.ListFilesResponse{Files: []*broodv1.File{describe(entry)}}, nil
	}
	return s.list(ctx, at, req)
}

func (s *Server) list(
	ctx context.Context, at place, req *broodv1.ListFilesRequest,
) (*broodv1.ListFilesResponse, error) {
	after, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "pageToken is not one that this list gave")
	}
	size := min(cmp.Or(max(int(req.GetPageSize()), 0), defaultPageSize), maxPageSize)
	listing := folder.Listing{Path: at.path, Recursive: req.GetRecursive(), After: string(after), Limit: size + 1}
	entries, err := s.Folders.List(ctx, at.folder, listing)
	if err != nil {
		return nil, err
	}
	page := &broodv1.ListFilesResponse{}
	if len(entries) > size {
		entries = entries[:size]
		page.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(entries[size-1].Path))
	}
	for _, entry := range entries {
		if !at.isLent(entry.Path) {
			page.Files = append(page.Files, describe(entry))
		}
	}
	return page, nil
}

// ReadSmall returns a file's content, and refuses a file of more than limit bytes.
func (s *Server) ReadSmall(ctx context.Context, req *broodv1.GetFileRequest, limit int64) ([]byte, error) {
	at, _, err := s.find(ctx, req)
	if err != nil {
		return nil, err
	}
	content, entry, err := s.Folders.Open(ctx, at.folder, at.path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if entry.Size > limit {
		return nil, refusal.New(refusal.TooLarge, "%q has more than %d bytes", at.path, limit)
	}
	return io.ReadAll(io.LimitReader(content, entry.Size))
}

// put stores what a request describes. It does not read the request's data.
func (s *Server) put(ctx context.Context, req *broodv1.PutFileRequest, content io.Reader) (*broodv1.File, error) {
	entry, err := entryOf(req)
	if err != nil {
		return nil, err
	}
	at, err := s.locate(ctx, req, true)
	if err != nil {
		return nil, err
	}
	entry.Path = at.path
	if err := at.checkPut(auth.From(ctx), entry); err != nil {
		return nil, err
	}
	if entry.Kind != folder.File {
		if read, _ := io.CopyN(io.Discard, content, 1); read > 0 {
			return nil, refusal.New(refusal.Invalid, "a %s has no content", entry.Kind)
		}
	}
	entry, err = s.Folders.Put(ctx, at.folder, entry, content)
	if err != nil {
		return nil, err
	}
	if at.isInstructions() {
		changed := broodv1.AuditAction_AUDIT_ACTION_INSTRUCTIONS_CHANGED
		err = auth.Audit(ctx, s.DB, &broodv1.AuditEntry{Action: changed, Project: at.project, Subject: at.agentID})
	}
	return describe(entry), err
}

// RemoveFile implements FileService.
func (s *Server) RemoveFile(ctx context.Context, req *broodv1.RemoveFileRequest) (*broodv1.RemoveFileResponse, error) {
	at, entry, err := s.find(ctx, req)
	if err != nil {
		return nil, err
	}
	if err := at.checkChange(auth.From(ctx)); err != nil {
		return nil, err
	}
	if entry.Kind == folder.Directory && !req.GetRecursive() {
		inside, err := s.Folders.List(ctx, at.folder, folder.Listing{Path: at.path, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(inside) > 0 {
			return nil, refusal.New(refusal.WrongState, "the directory %q is not empty; ask for recursive", at.path)
		}
	}
	if err := s.Folders.Remove(ctx, at.folder, at.path); err != nil {
		return nil, err
	}
	removed := &broodv1.AuditEntry{
		Action:  broodv1.AuditAction_AUDIT_ACTION_FILES_REMOVED,
		Project: at.project, Subject: at.folder.UserID, Detail: at.agentID,
	}
	return &broodv1.RemoveFileResponse{File: describe(entry)}, auth.Audit(ctx, s.DB, removed)
}

func isDirectory(entry folder.Entry) bool {
	return entry.Kind == folder.Directory || entry.Kind == folder.Rebuildable
}

func describe(entry folder.Entry) *broodv1.File {
	file := &broodv1.File{
		Path:   record.Clean(entry.Path),
		Kind:   broodv1.FileKind_FILE_KIND_FILE,
		Size:   entry.Size,
		Mode:   fmt.Sprintf("%04o", uint32(entry.Mode)),
		Target: record.Clean(entry.Target),
	}
	if isDirectory(entry) {
		file.Kind = broodv1.FileKind_FILE_KIND_DIRECTORY
	} else if entry.Kind == folder.Link {
		file.Kind = broodv1.FileKind_FILE_KIND_LINK
	}
	if !entry.ModifiedAt.IsZero() {
		file.ModifiedAt = timestamppb.New(entry.ModifiedAt)
	}
	return file
}

// entryOf checks all that a request says of its entry but the path.
func entryOf(req *broodv1.PutFileRequest) (folder.Entry, error) {
	entry := folder.Entry{Size: req.GetSize(), Target: req.GetTarget()}
	switch req.GetKind() {
	case broodv1.FileKind_FILE_KIND_UNSPECIFIED, broodv1.FileKind_FILE_KIND_FILE:
		entry.Kind = folder.File
	case broodv1.FileKind_FILE_KIND_DIRECTORY:
		entry.Kind = folder.Directory
	case broodv1.FileKind_FILE_KIND_LINK:
		entry.Kind = folder.Link
	default:
		return entry, refusal.New(refusal.Invalid, "kind %d is not a kind of file", req.GetKind())
	}
	mode, err := strconv.ParseUint(cmp.Or(req.GetMode(), "0"), 8, 9)
	entry.Mode = fs.FileMode(mode)
	switch {
	case err != nil || req.GetMode() != "" && mode&0o400 == 0:
		return entry, refusal.New(refusal.Invalid, "mode must be in octal, from 0400 to 0777")
	case (entry.Kind == folder.Link) != (entry.Target != ""):
		return entry, refusal.New(refusal.Invalid, "a link needs a target, and nothing else has one")
	case len(entry.Target) > folder.MaxPathBytes || strings.ContainsRune(entry.Target, 0):
		return entry, refusal.New(refusal.Invalid, "target must have at most 2,048 bytes, and no NUL")
	default:
		return entry, nil
	}
}
