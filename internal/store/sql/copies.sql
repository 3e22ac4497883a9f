-- name: Copies :many
SELECT user_id, name, created_at FROM folders WHERE name LIKE 'copies/%';
