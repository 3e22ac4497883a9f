package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/internal/workspace"
	"github.com/brood-agents/brood/services/router/auth"
)

const (
	inboxName = "inbox"
	// maxOtherNames bounds the search for a free name. The first is taken only if a run has changed that file.
	maxOtherNames = 100
)

// Attach stores a message's attachments in the inbox of the run that a submission starts, and tells the model of them
// at the end of its input. Call it just before the submission is sent, with the key of that command if it has one.
//
// It replaces no file. An attachment whose name is taken by other content gets another name, which follows from its
// own content. So a request that is repeated before it was accepted finds its files in place, and one that is
// repeated afterwards stores nothing, whatever the run has done with them.
func (s *Server) Attach(
	ctx context.Context, key string, submission *busv1.Submit, attachments []*broodv1.Attachment,
) error {
	if len(attachments) == 0 {
		return nil
	}
	if err := validate.Attachments(attachments); err != nil {
		return err
	}
	if caller := auth.From(ctx); caller != nil {
		if err := caller.CheckStart(submission); err != nil {
			return err
		}
	}
	return s.PutInInbox(ctx, key, submission, attachments)
}

// PutInInbox is Attach for a chat, which has no caller to check, and sees to the names and sizes itself.
func (s *Server) PutInInbox(
	ctx context.Context, key string, submission *busv1.Submit, attachments []*broodv1.Attachment,
) error {
	isRepeat, err := s.DB.HasReceipt(ctx, key)
	if err != nil || isRepeat {
		return err
	}
	box, err := inboxOf(s.Config.Current(), submission)
	if err != nil {
		return err
	}
	message := submission.GetInput()[len(submission.GetInput())-1]
	note := "[Attached files:"
	err = s.DB.WithPathLock(ctx, box.folder.String()+"/"+box.path, func() error {
		for _, attachment := range attachments {
			name, err := s.store(ctx, box, attachment)
			if err != nil {
				return err
			}
			note += fmt.Sprintf("\n%q, %d bytes", path.Join(box.shownPath, name), len(attachment.GetData()))
			stored := &broodv1.MadeFile{Path: path.Join(box.path, name), Size: int64(len(attachment.GetData()))}
			message.Attachments = append(message.Attachments, stored)
		}
		return nil
	})
	if err != nil {
		return err
	}
	message.Parts = append(message.Parts, record.TextPart(note+"]"))
	return nil
}

// An inbox is the directory in which a run finds its attachments.
type inbox struct {
	place
	shownPath string // from where the run's relative paths start
}

// inboxOf gives a sandboxed session that sees only its scratch folder an inbox in there.
func inboxOf(cfg *config.Config, submission *busv1.Submit) (inbox, error) {
	agent, err := validate.Agent(cfg, submission.GetRun().GetAgentId(), nil)
	if err != nil {
		return inbox{}, err
	}
	spec, sessionKey := submission.GetSpec(), submission.GetRun().GetSessionKey()
	view := workspace.For(workspace.Run{
		Config: cfg, Agent: agent, Rights: spec.GetRights(), SessionKey: sessionKey,
		Sandboxed: spec.GetRights().GetSandboxed() || policy.Sandboxed(agent, sessionKey),
	})
	if agent.Remote != nil {
		return inbox{}, refusal.New(refusal.Invalid, "%s is a remote agent, and cannot be given attachments", agent.ID)
	}
	cwd := cmp.Or(spec.GetAcp().GetCwd(), spec.GetPlace().GetCwd(), ".")
	if !filepath.IsLocal(cwd) {
		return inbox{}, refusal.New(refusal.Invalid, "an outside agent whose cwd is elsewhere can have no attachments")
	}
	var box inbox
	box.folder = folder.OfRun(cfg, agent, spec)
	box.path = path.Join(view.PathOfDir(), inboxName)
	box.shownPath, err = filepath.Rel(cwd, inboxName)
	return box, err
}

// store returns the name that the attachment has in the inbox.
func (s *Server) store(ctx context.Context, box inbox, attachment *broodv1.Attachment) (string, error) {
	data := attachment.GetData()
	digest := sha256.Sum256(data)
	for attempt := range maxOtherNames {
		name := nameFor(attachment.GetName(), digest[:], attempt)
		entry := folder.Entry{Path: path.Join(box.path, name), Kind: folder.File, Size: int64(len(data))}
		if box.couldSteerGit(entry) || folder.IsRebuildable(inboxName, []string{name}) {
			continue
		}
		old, err := s.Folders.Stat(ctx, box.folder, entry.Path)
		if refusal.Reason(err) == refusal.NotFound {
			_, err = s.Folders.Put(ctx, box.folder, entry, bytes.NewReader(data))
			return name, err
		}
		if err != nil {
			return "", err
		}
		isSame, err := s.hasContent(ctx, box.folder, old, data)
		if err != nil || isSame {
			return name, err
		}
	}
	return "", refusal.New(refusal.WrongState, "the inbox has no free name for %q", attachment.GetName())
}

// nameFor gives report.pdf, then report-3f9a1c07.pdf, then report-3f9a1c07-2.pdf, and so on.
func nameFor(name string, digest []byte, attempt int) string {
	if attempt == 0 {
		return name
	}
	mark := fmt.Sprintf("-%x", digest[:4])
	if attempt > 1 {
		mark += fmt.Sprint("-", attempt)
	}
	extension := path.Ext(strings.TrimLeft(name, "."))
	return strings.TrimSuffix(name, extension) + mark + extension
}

func (s *Server) hasContent(ctx context.Context, id folder.ID, entry folder.Entry, data []byte) (bool, error) {
	if entry.Kind != folder.File || entry.Size != int64(len(data)) {
		return false, nil
	}
	file, _, err := s.Folders.Open(ctx, id, entry.Path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, entry.Size+1))
	return bytes.Equal(content, data), err
}
