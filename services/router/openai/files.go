package openai

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

// purposes are those of OpenAI's that make a file an input of responses.
var purposes = []string{"user_data", "assistants", "vision"}

type shownFile struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	Bytes     int64  `json:"bytes"`
	CreatedAt int64  `json:"created_at"`
	Filename  string `json:"filename"`
	Purpose   string `json:"purpose"`
	Status    string `json:"status"`
}

func showFile(rec *storev1.Upload) shownFile {
	return shownFile{
		ID:        fileID.show(rec.GetId()),
		Object:    "file",
		Bytes:     rec.GetSize(),
		CreatedAt: rec.GetCreatedAt().GetSeconds(),
		Filename:  rec.GetName(),
		Purpose:   rec.GetPurpose(),
		Status:    "processed",
	}
}

func (s *Server) createFile(w http.ResponseWriter, req *http.Request) error {
	rec := &storev1.Upload{Id: uid.New(), CreatedAt: timestamppb.Now()}
	data, err := readUpload(req, rec)
	if err != nil {
		return err
	}
	rec.Size = int64(len(data))
	if err := checkUpload(rec); err != nil {
		return err
	}
	owner, err := s.ownerOfNew(req)
	if err != nil {
		return err
	}
	rec.UserId = owner.userID
	rec.Shared = !owner.isNamed
	if err := s.checkRoom(req.Context(), owner.userID, len(data)); err != nil {
		return err
	}
	err = s.DB.AddUpload(req.Context(), rec, owner.home, data)
	if err == nil {
		writeJSON(w, http.StatusOK, showFile(rec))
	}
	return err
}

// readUpload returns a form's file, and puts its name and purpose in rec.
func readUpload(req *http.Request, rec *storev1.Upload) (data []byte, _ error) {
	form, err := req.MultipartReader()
	if err != nil {
		return nil, invalid("the body must be multipart/form-data, with the fields file and purpose")
	}
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		var value []byte
		if err == nil {
			value, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, invalid("the form is malformed, cut short, or longer than the limit of 8 MiB")
		}
		switch part.FormName() {
		case "file":
			rec.Name = part.FileName()
			data = value
		case "purpose":
			rec.Purpose = string(value)
		default:
			return nil, refuseField(part.FormName(), "")
		}
	}
}

func checkUpload(rec *storev1.Upload) error {
	if !slices.Contains(purposes, rec.GetPurpose()) {
		return invalid("purpose must be user_data, assistants or vision")
	}
	if rec.GetSize() > validate.MaxAttachedBytes {
		const instead = "put a larger one in the user's folder, with PUT /v1/agents/{agent}/files/{path}"
		return refusal.New(refusal.TooLarge, "a file can have 5 MiB; %s", instead)
	}
	return validate.FileName("the name of the field file", rec.GetName())
}

func (s *Server) listFiles(w http.ResponseWriter, req *http.Request) error {
	ctx, err := s.lookupContext(req)
	if err != nil {
		return err
	}
	page, order, err := pageOf(req, maxPage)
	if err != nil {
		return err
	}
	if page.Token != "" && fileID.parse(page.Token) == "" {
		return invalid("after must be a file's id")
	}
	page.Token = fileID.parse(page.Token)
	uploads, next, err := s.DB.Uploads(ctx, req.URL.Query().Get("purpose"), order, page)
	if err == nil {
		writeList(w, showEach(uploads, showFile), next != "")
	}
	return err
}

// namedFile returns the upload in a request's path, and the context to go on in.
func (s *Server) namedFile(req *http.Request) (context.Context, *storev1.Upload, error) {
	ctx, err := s.lookupContext(req)
	if err != nil {
		return nil, nil, err
	}
	rec, err := s.DB.Upload(ctx, fileID.parse(req.PathValue("id")))
	if err == nil && rec == nil {
		err = notFound("file", req.PathValue("id"))
	}
	return ctx, rec, err
}

func (s *Server) getFile(w http.ResponseWriter, req *http.Request) error {
	_, rec, err := s.namedFile(req)
	if err == nil {
		writeJSON(w, http.StatusOK, showFile(rec))
	}
	return err
}

func (s *Server) getFileContent(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedFile(req)
	if err != nil {
		return err
	}
	data, err := s.DB.UploadData(ctx, rec)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": rec.GetName()})
	w.Header().Set("Content-Disposition", disposition)
	_, _ = w.Write(data) // the caller may be gone
	return nil
}

func (s *Server) deleteFile(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedFile(req)
	if err != nil {
		return err
	}
	err = s.DB.DeleteUpload(ctx, rec)
	if err == nil {
		writeDeleted(w, "file", fileID.show(rec.GetId()))
	}
	return err
}
