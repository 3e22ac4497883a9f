package trees

import (
	"context"
	"fmt"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/folder"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

const (
	// messagesPerSaved is how far back a reset looks for each message that it saves, past tools' calls and results.
	messagesPerSaved = 20
	maxSavedBytes    = 8000 // of one message
)

// Patch changes a session. Before a reset it saves the end of the conversation, if the config asks for that.
func (t *Trees) Patch(ctx context.Context, cfg *config.Config, key string, patch *busv1.Patch) error {
	if patch.GetFresh() && cfg.SessionMemory.Enabled {
		if err := t.saveConversation(ctx, cfg, patch); err != nil {
			return fmt.Errorf("saving the conversation in memory/: %w", err)
		}
	}
	_, err := t.Do(ctx, &busv1.Command{Key: key, Kind: &busv1.Command_Patch{Patch: patch}})
	return err
}

// saveConversation names its note by the last message, so that a repeat writes the same file.
func (t *Trees) saveConversation(ctx context.Context, cfg *config.Config, patch *busv1.Patch) error {
	agent := cfg.Agent(patch.GetAgentId())
	session, err := t.DB.Session(ctx, record.SessionNamed(patch.GetRights(), patch.GetSessionKey()))
	if agent == nil || !agent.Memory.Enabled || refusal.Reason(err) == refusal.NotFound {
		return nil
	}
	if err != nil {
		return err
	}
	count, end := cfg.SessionMemory.Messages, session.GetLength()
	start := max(session.GetStart(), end-int32(count*messagesPerSaved))
	messages, err := t.DB.Messages(ctx, session.GetId(), start, end)
	messages = slices.DeleteFunc(messages, func(m *broodv1.Message) bool { return spokenText(m) == "" })
	if err != nil || len(messages) == 0 {
		return err
	}
	messages = messages[max(len(messages)-count, 0):]
	last := messages[len(messages)-1]
	at := last.GetTime().AsTime().In(agent.Zone())
	const heading = "# The end of a conversation, %s\n\nSession: %s\n"
	note := fmt.Sprintf(heading, at.Format(record.TimeLayout), patch.GetSessionKey())
	for _, m := range messages {
		note += fmt.Sprintf("\n%s: %s\n", record.Word(m.GetRole()), record.Clip(spokenText(m), maxSavedBytes))
	}
	path := fmt.Sprintf("memory/%s-%s.md", at.Format("2006-01-02-1504"), record.ShortID(last.GetRunId()))
	entry := folder.Entry{Path: path, Kind: folder.File}
	_, err = t.Files.Put(ctx, folder.Of(cfg, agent, patch.GetRights()), entry, strings.NewReader(note))
	return err
}

// spokenText is what a user or the agent has said in a message.
func spokenText(m *broodv1.Message) string {
	switch m.GetRole() {
	case record.User:
		return strings.TrimSpace(record.Text(m))
	case record.Assistant:
		return strings.TrimSpace(outgoing.Clean(record.Text(m)))
	default:
		return ""
	}
}
