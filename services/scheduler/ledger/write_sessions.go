package ledger

import (
	"context"

	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store/column"
)

func (w *writer) sessions(ctx context.Context) error {
	if len(w.Sessions) == 0 {
		return nil
	}
	var p queries.PutSessionsParams
	for _, rec := range w.Sessions {
		session := rec.GetSession()
		p.Keys = append(p.Keys, session.GetKey())
		p.Ids = append(p.Ids, column.UUID(rec.GetId()))
		p.Projects = append(p.Projects, rec.GetRights().GetProject())
		p.UserIds = append(p.UserIds, column.UUID(rec.GetRights().GetUserId()))
		p.AgentIds = append(p.AgentIds, session.GetAgentId())
		p.Listings = append(p.Listings, column.Listing(session))
		p.ParentKeys = append(p.ParentKeys, session.GetParentSessionKey())
		p.JobIds = append(p.JobIds, rec.GetLinks().GetJobId())
		p.BoundThreads = append(p.BoundThreads, rec.GetLinks().GetBoundThread())
		p.UpdatedAt = append(p.UpdatedAt, column.Timestamp(session.GetUpdatedAt()))
		p.Records = append(p.Records, w.encode(rec))
	}
	return w.queries.PutSessions(ctx, p)
}

func (w *writer) rewinds(ctx context.Context) error {
	for _, rewind := range w.Rewinds {
		if err := w.queries.RewindMessages(ctx, column.UUID(rewind.SessionID), rewind.From); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) messages(ctx context.Context) error {
	if len(w.Entries) == 0 {
		return nil
	}
	p := queries.AddMessagesParams{Version: int64(w.Version), CreatedAt: column.Time(w.Time)}
	for _, entry := range w.Entries {
		p.SessionIds = append(p.SessionIds, column.UUID(entry.SessionID))
		p.RunIds = append(p.RunIds, column.UUID(entry.Message.GetRunId()))
		p.Seqs = append(p.Seqs, entry.Message.GetSeq())
		p.Roles = append(p.Roles, record.Word(entry.Message.GetRole()))
		p.Records = append(p.Records, w.encode(entry.Message))
	}
	return w.queries.AddMessages(ctx, p)
}

// blobUses keeps the blobs that new messages name, and the tools of their trees, for as long as their sessions last.
func (w *writer) blobUses(ctx context.Context) error {
	var sessionIDs, userIDs []string
	var digests [][]byte
	for _, entry := range w.Entries {
		use := func(digest []byte) {
			if len(digest) > 0 {
				sessionIDs = append(sessionIDs, entry.SessionID)
				userIDs = append(userIDs, entry.Run.GetSpec().GetRights().GetUserId())
				digests = append(digests, digest)
			}
		}
		for part := range record.ImageParts(entry.Message) {
			use(part.GetImage().GetSha256())
		}
		for _, part := range entry.Message.GetParts() {
			for _, digest := range part.GetBlobs().GetSha256() {
				use(digest)
			}
		}
		if entry.Run.GetRun().GetParentRunId() == "" && entry.Message.GetSeq() == entry.Run.GetFirstSeq() {
			use(entry.Run.GetSpec().GetCaller().GetToolsDigest())
		}
	}
	if len(digests) == 0 {
		return nil
	}
	return w.queries.AddBlobUses(ctx, column.UUIDs(userIDs), column.UUIDs(sessionIDs), digests)
}

func (w *writer) forks(ctx context.Context) error {
	for _, fork := range w.Forks {
		err := w.queries.ForkMessages(ctx, queries.ForkMessagesParams{
			FromSession: column.UUID(fork.From),
			ToSession:   column.UUID(fork.To),
			UserID:      column.UUID(fork.UserID),
			FromSeq:     fork.Start,
			ToSeq:       fork.End,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) deletions(ctx context.Context) error {
	for _, name := range w.Deleted {
		if err := w.queries.DeleteSession(ctx, name.Key, column.UUID(name.UserID)); err != nil {
			return err
		}
	}
	return nil
}
