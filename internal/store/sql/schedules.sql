-- name: Job :one
SELECT record FROM jobs WHERE id = @id;

-- name: JobsOfUser :many
SELECT record FROM jobs WHERE user_id = @user_id AND agent_id = @agent_id ORDER BY id LIMIT @most;

-- name: CountOtherJobs :one
SELECT count(*) FILTER (WHERE user_id = @user_id) AS of_user, count(*) AS of_project
FROM jobs WHERE project = @project AND id <> @id AND user_id <> '00000000-0000-0000-0000-000000000001';

-- name: FreeJobPlace :one
-- Gives 0 if the agent has none left for the user.
SELECT coalesce(min(n), 0)::int FROM generate_series(1, @places::int) n
WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE user_id = @user_id AND agent_id = @agent_id AND place = n);

-- name: AddJob :execrows
INSERT INTO jobs (id, project, user_id, agent_id, name, disabled, revision, due_at, run_id, place, record)
VALUES (
    @id, @project, @user_id, @agent_id, nullif(@name::text, ''), @disabled, @revision, @due_at, @run_id,
    nullif(@place::int, 0), @record
)
ON CONFLICT DO NOTHING;

-- name: UpdateJob :execrows
UPDATE jobs SET
    project = @project, user_id = @user_id,
    agent_id = @agent_id, name = nullif(@name::text, ''), disabled = @disabled, revision = @revision,
    due_at = @due_at, run_id = @run_id, place = CASE WHEN @by_agent::boolean THEN place END, record = @record
WHERE id = @id AND revision = @read_revision;

-- name: DeleteJob :execrows
DELETE FROM jobs WHERE id = @id AND revision = @read_revision;

-- name: AddFiring :exec
INSERT INTO job_firings (job_id, due_at, run_id, state, record) VALUES (@job_id, @due_at, @run_id, @state, @record)
ON CONFLICT DO NOTHING;

-- name: DeleteFiringsOfOthers :exec
-- A new job must not show its user the results of an earlier one that had its id.
DELETE FROM job_firings f
WHERE f.job_id = @job_id AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.id = f.run_id AND r.user_id = @user_id);

-- name: DueJobs :many
SELECT record FROM jobs WHERE due_at <= @now ORDER BY due_at LIMIT @most;

-- name: JobsWhoseRunsEnded :many
SELECT j.record FROM jobs j WHERE j.run_id IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM runs WHERE runs.id = j.run_id AND runs.ended_at IS NULL
        AND runs.root_id NOT IN (SELECT t.root_id FROM set_aside_trees t)
) LIMIT @most;

-- name: Heartbeat :one
SELECT record FROM heartbeats WHERE agent_id = @agent_id;

-- name: PutHeartbeat :execrows
INSERT INTO heartbeats AS h (agent_id, revision, due_at, run_id, record)
VALUES (@agent_id, @revision, @due_at, @run_id, @record)
ON CONFLICT (agent_id) DO UPDATE SET
    revision = excluded.revision, due_at = excluded.due_at, run_id = excluded.run_id, record = excluded.record
WHERE h.revision = @read_revision;

-- name: DueHeartbeats :many
SELECT record FROM heartbeats WHERE due_at <= @now ORDER BY due_at LIMIT @most;

-- name: HeartbeatsWhoseRunsEnded :many
SELECT h.record FROM heartbeats h WHERE h.run_id IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM runs WHERE runs.id = h.run_id AND runs.ended_at IS NULL
        AND runs.root_id NOT IN (SELECT t.root_id FROM set_aside_trees t)
) LIMIT @most;

-- name: Agendas :one
SELECT (SELECT min(due_at) FROM jobs)::timestamptz AS next_job,
    EXISTS (SELECT 1 FROM jobs WHERE run_id IS NOT NULL) AS jobs_running,
    (SELECT min(due_at) FROM heartbeats)::timestamptz AS next_heartbeat,
    EXISTS (SELECT 1 FROM heartbeats WHERE run_id IS NOT NULL) AS heartbeats_running;

-- name: AddAlert :execrows
INSERT INTO heartbeat_alerts (run_id, agent_id, digest, created_at, record)
SELECT @run_id::uuid, @agent_id::text, @digest::bytea, @created_at::timestamptz, @record::bytea
WHERE NOT EXISTS (
    SELECT 1 FROM heartbeat_alerts a
    WHERE a.agent_id = @agent_id::text AND a.digest = @digest::bytea AND a.created_at > @unless_since::timestamptz
        AND a.run_id <> @run_id::uuid
)
ON CONFLICT (run_id) DO UPDATE SET created_at = excluded.created_at;

-- name: DeleteOldFiringsAndAlerts :exec
WITH firings AS (DELETE FROM job_firings f WHERE f.created_at < @cutoff)
DELETE FROM heartbeat_alerts a WHERE a.created_at < @cutoff;
