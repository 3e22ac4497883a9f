-- name: LockLessons :exec
-- One transaction at a time counts a user's proposals, or changes a workspace by one.
SELECT pg_advisory_xact_lock(hashtextextended('lessons:' || @name::text, 0));

-- name: AddLesson :exec
INSERT INTO lessons (id, user_id, agent_id, kind, subject, state, created_at, record)
VALUES (@id, @user_id, @agent_id, @kind, @subject, 'proposed', @created_at, @record)
ON CONFLICT DO NOTHING;

-- name: LessonRecord :one
SELECT record FROM lessons WHERE id = @id;

-- name: DecideLesson :exec
UPDATE lessons SET state = @state, record = @record WHERE id = @id;

-- name: CountProposals :one
SELECT count(*) FROM lessons
WHERE user_id = @user_id AND agent_id = @agent_id AND state = 'proposed' AND kind <> 'workflow';

-- name: DropOldLoopLessons :exec
DELETE FROM lessons WHERE id IN (
    SELECT own.id FROM lessons own
    WHERE own.user_id = @user_id AND own.agent_id = @agent_id AND own.subject = @subject
        AND own.kind = 'workflow' AND own.state = 'proposed'
    ORDER BY own.created_at DESC OFFSET @keep
);

-- name: LoopLessons :many
-- Those that the operator has accepted go before a user's own, and newer before older.
SELECT record FROM lessons
WHERE agent_id = @agent_id AND subject = @subject AND kind = 'workflow'
    AND (state = 'accepted' OR state = 'proposed' AND user_id = @user_id)
ORDER BY state = 'accepted' DESC, created_at DESC LIMIT @keep;
