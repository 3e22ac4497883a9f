package migrate

import (
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store/column"
)

var operator = column.UUID(rights.OperatorID)

const project = rights.DefaultProject

var (
	sessionsTable = table{
		"sessions", "key id project user_id agent_id listing parent_key bound_thread updated_at record",
	}
	runsTable = table{"runs", `id root_id parent_id retry_of user_id version created_at started_at ended_at
		input_tokens output_tokens cache_read_tokens cache_write_tokens cost_usd estimated_usd model_calls
		unpriced_calls depth to_erase project session_key agent_id runtime lane state wait_reason end_reason
		error model label task record`}
	waitsTable       = table{"waits", "id run_id user_id created_at expires_at ended_at project reason state record"}
	messagesTable    = table{"messages", "session_id run_id version created_at seq role record"}
	toolResultsTable = table{"format1_tool_results", "run_id ended_at failed call_id tool"}
	deliveriesTable  = table{
		"deliveries", "id project user_id run_id event destination state attempts last_error created_at record",
	}
	jobsTable       = table{"jobs", "id project user_id agent_id name disabled revision due_at run_id place record"}
	firingsTable    = table{"job_firings", "job_id due_at created_at run_id state record"}
	heartbeatsTable = table{"heartbeats", "agent_id revision due_at run_id record"}
	grantsTable     = table{"grants", "id project user_id agent_id command digest record"}
)

func conversions(users *userFinder) []conversion {
	transcripts := &transcriptReader{}
	return []conversion{
		{"roots", "SELECT session_key, body FROM format1_runs WHERE parent_id IS NULL", rowsAtOnce, users.noteRoot},
		{"sessions", "SELECT key, shelf, updated_at, body FROM format1_sessions", rowsAtOnce, users.convertSession},
		{
			"messages", "SELECT session_id, version, seq, body FROM format1_entries ORDER BY session_id, seq",
			messagesAtOnce, transcripts.convertMessage,
		},
		// A run with open calls comes with the reply that made them, which names their tools.
		{"runs", `SELECT r.id, r.version, r.body, CASE WHEN r.ended_at IS NULL THEN ARRAY(
				SELECT m.record FROM messages m JOIN sessions s ON s.id = m.session_id
				WHERE s.key = r.session_key AND m.role = 'assistant' ORDER BY m.seq DESC LIMIT 1
			) END FROM format1_runs r`, rowsAtOnce, users.convertRun},
		{"deliveries", "SELECT id, created_at, body FROM format1_deliveries", rowsAtOnce, users.convertDelivery},
		// A job comes with whether a hook, or a user of the OpenAI endpoint, has had its agent schedule anything.
		{"jobs", `SELECT j.id, j.revision, j.due_at, j.run_id, j.place, j.body, j.agent_id IN (
				SELECT r.agent_id FROM format1_tool_results t
				JOIN runs r ON r.id = t.run_id JOIN runs root ON root.id = r.root_id
				WHERE t.tool = 'cron' AND NOT t.failed
					AND (root.session_key ~ '^agent:[^:]+:(openai-user|hook):' OR root.label = 'hook')
			) FROM format1_jobs j`, rowsAtOnce, users.convertJob},
		{"firings", "SELECT job_id, due_at, at, body FROM format1_firings", rowsAtOnce, convertFiring},
		{
			"heartbeats", "SELECT id, revision, due_at, run_id, body FROM format1_heartbeats", rowsAtOnce,
			convertHeartbeat,
		},
		{"grants", "SELECT id, digest, body FROM format1_grants", rowsAtOnce, convertGrant},
	}
}

// orNull makes empty text NULL.
func orNull(text string) pgtype.Text {
	return pgtype.Text{String: column.Text(text), Valid: text != ""}
}

// damaged names the row that cannot be converted.
func damaged(key any, err error) error {
	return fmt.Errorf("%w: the record of %v is damaged: %w", ErrUnknownFormat, key, err)
}

// reencode reads a body of format 1 by upgrade, and returns the record both as it is and as it is stored.
func reencode[R proto.Message](key any, body []byte, upgrade func([]byte) (R, error)) (R, []byte, error) {
	rec, err := upgrade(body)
	if err != nil {
		return rec, nil, damaged(key, err)
	}
	encoded, err := proto.Marshal(rec)
	return rec, encoded, err
}

func (f *userFinder) convertSession(row pgx.Rows, out *output) error {
	var key string
	var shelf int
	var updatedAt pgtype.Timestamptz
	var body []byte
	if err := row.Scan(&key, &shelf, &updatedAt, &body); err != nil {
		return err
	}
	rec, encoded, err := reencode(key, body, func(body []byte) (*storev1.SessionRecord, error) {
		rec, err := upgradeSession(body)
		if err == nil {
			rec.Rights = rights.Narrow(f.assignSession(rec, out), rec.GetRights())
			rec.Session.Project = project
			rec.Session.User = rec.GetRights().GetUserName()
		}
		return rec, err
	})
	session := rec.GetSession()
	listing := [...]string{column.Top, column.Child, column.Archived}[shelf]
	out.add(sessionsTable, key, column.UUID(rec.GetId()), project, column.UUID(rec.GetRights().GetUserId()),
		session.GetAgentId(), listing, orNull(session.GetParentSessionKey()),
		orNull(rec.GetLinks().GetBoundThread()), updatedAt, encoded)
	return err
}

func (f *userFinder) convertRun(row pgx.Rows, out *output) error {
	var id pgtype.UUID
	var version int64
	var body []byte
	var lastReply [][]byte
	if err := row.Scan(&id, &version, &body, &lastReply); err != nil {
		return err
	}
	rec, encoded, err := reencode(id, body, func(body []byte) (*storev1.RunRecord, error) {
		rec, err := upgradeRun(body, lastReply)
		if err == nil {
			owner := f.ownerOfRun(rec.GetRun(), rec.GetSpec(), out)
			rec.Spec.Rights = rights.Narrow(owner, rec.GetSpec().GetRights())
			rec.Run.User = owner.GetUserName()
		}
		return rec, err
	})
	if err != nil {
		return err
	}
	run, u := rec.GetRun(), rec.GetRun().GetUsage()
	user := column.UUID(rec.GetSpec().GetRights().GetUserId())
	toErase := rec.GetSpec().GetDeleteSession() && !record.Ended(run)
	out.add(runsTable, id, column.UUID(run.GetRootRunId()), column.UUID(run.GetParentRunId()),
		column.UUID(run.GetRetryOf()), user, version,
		column.Time(run.GetCreatedAt().AsTime()), column.Timestamp(run.GetStartedAt()),
		column.Timestamp(run.GetEndedAt()),
		u.GetInputTokens(), u.GetOutputTokens(), u.GetCacheReadTokens(), u.GetCacheWriteTokens(),
		u.GetCostUsd(), 0.0, u.GetModelCalls(), 0,
		run.GetDepth(), toErase, project, run.GetSessionKey(), run.GetAgentId(),
		column.Runtime(rec.GetSpec()), record.Word(run.GetLane()), record.Word(run.GetState()),
		orNull(record.Word(run.GetWaitReason())), orNull(record.Word(run.GetEndReason())),
		orNull(column.Error(run.GetError())), orNull(run.GetModel()), orNull(run.GetLabel()), orNull(run.GetTask()),
		encoded)
	for _, wait := range rec.GetWaits() {
		encoded, err := proto.Marshal(wait)
		if err != nil {
			return err
		}
		out.add(waitsTable, wait.GetId(), id, user, column.Time(wait.GetCreatedAt().AsTime()),
			column.Timestamp(wait.GetExpiresAt()), column.Timestamp(wait.GetResolution().GetAt()),
			project, record.Word(wait.GetReason()), column.WaitState(wait), encoded)
	}
	return nil
}

// A transcriptReader takes messages in their order, and so knows which tool each result is from.
type transcriptReader struct{ tools map[string]string }

func (t *transcriptReader) convertMessage(row pgx.Rows, out *output) error {
	var sessionID pgtype.UUID
	var version int64
	var seq int32
	var body []byte
	if err := row.Scan(&sessionID, &version, &seq, &body); err != nil {
		return err
	}
	m, encoded, err := reencode(sessionID, body, upgradeMessage)
	runID, at := column.UUID(m.GetRunId()), column.Time(m.GetTime().AsTime())
	out.add(messagesTable, sessionID, runID, version, at, seq, record.Word(m.GetRole()), encoded)

	if calls := record.Calls(m); len(calls) > 0 {
		t.tools = toolsByID(calls)
	}
	for _, part := range m.GetParts() {
		result := part.GetToolResult()
		if tool, known := t.tools[result.GetCallId()]; known && result != nil {
			out.add(toolResultsTable, runID, at, result.GetIsError(), column.Text(result.GetCallId()),
				column.Text(tool))
		}
	}
	return err
}

func (f *userFinder) convertDelivery(row pgx.Rows, out *output) error {
	var id string
	var createdAt pgtype.Timestamptz
	var body []byte
	if err := row.Scan(&id, &createdAt, &body); err != nil {
		return err
	}
	rec, encoded, err := reencode(id, body, func(body []byte) (*storev1.DeliveryRecord, error) {
		rec, err := upgradeDelivery(body)
		rec.UserId = f.ownerOfRun(rec.GetRun(), nil, out).GetUserId()
		return rec, err
	})
	d := rec.GetDelivery()
	out.add(deliveriesTable, id, project, column.UUID(rec.GetUserId()), column.UUID(d.GetRunId()),
		record.Word(rec.GetEvent()), column.Text(d.GetDestination()), record.Word(d.GetState()), d.GetAttempts(),
		orNull(column.Error(d.GetLastError())), createdAt, encoded)
	return err
}

const makerUnknown = "the upgrade could not tell who made it: a hook, or a user of the OpenAI endpoint, may have. " +
	"Enable it to run it as the operator's, with the operator's files"

func (f *userFinder) convertJob(row pgx.Rows, out *output) error {
	var id, revision string
	var dueAt pgtype.Timestamptz
	var runID pgtype.UUID
	var place pgtype.Int4
	var body []byte
	var othersScheduled bool
	if err := row.Scan(&id, &revision, &dueAt, &runID, &place, &body, &othersScheduled); err != nil {
		return err
	}
	rec, encoded, err := reencode(id, body, func(body []byte) (*storev1.JobRecord, error) {
		rec, err := upgradeJob(body)
		origin, status := rec.GetRights().GetOrigin(), rec.GetJob().GetStatus()
		rec.Rights = rights.Narrow(f.rightsOf(f.userOfChat(origin), out), rec.GetRights())
		if status.GetByAgent() && origin.GetPeer() == nil && othersScheduled {
			rec.Job.Disabled = true
			status.DisabledBecause = makerUnknown
			status.NextRunAt = nil
			dueAt = pgtype.Timestamptz{}
		}
		return rec, err
	})
	job, user := rec.GetJob(), column.UUID(rec.GetRights().GetUserId())
	out.add(jobsTable, id, project, user, job.GetAgentId(), orNull(job.GetName()), job.GetDisabled(),
		revision, dueAt, runID, place, encoded)
	return err
}

func convertFiring(row pgx.Rows, out *output) error {
	var jobID string
	var dueAt, createdAt pgtype.Timestamptz
	var body []byte
	if err := row.Scan(&jobID, &dueAt, &createdAt, &body); err != nil {
		return err
	}
	firing := &broodv1.Firing{}
	if err := proto.Unmarshal(body, firing); err != nil {
		return damaged(jobID, err)
	}
	out.add(firingsTable, jobID, dueAt, createdAt, column.UUID(firing.GetRunId()), record.Word(firing.GetState()), body)
	return nil
}

func convertHeartbeat(row pgx.Rows, out *output) error {
	var agentID, revision string
	var dueAt pgtype.Timestamptz
	var runID pgtype.UUID
	var body []byte
	if err := row.Scan(&agentID, &revision, &dueAt, &runID, &body); err != nil {
		return err
	}
	_, encoded, err := reencode(agentID, body, upgradeHeartbeat)
	out.add(heartbeatsTable, agentID, revision, dueAt, runID, encoded)
	return err
}

func convertGrant(row pgx.Rows, out *output) error {
	var id string
	var digest, body []byte
	if err := row.Scan(&id, &digest, &body); err != nil {
		return err
	}
	grant := &broodv1.Grant{}
	if err := proto.Unmarshal(body, grant); err != nil {
		return damaged(id, err)
	}
	out.add(grantsTable, id, project, operator, grant.GetAgentId(), column.Text(grant.GetCommand()), digest, body)
	return nil
}
