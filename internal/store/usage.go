package store

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/refusal"
)

const usageSums = `coalesce(sum(input_tokens), 0)::bigint, coalesce(sum(output_tokens), 0)::bigint,
	coalesce(sum(cache_read_tokens), 0)::bigint, coalesce(sum(cache_write_tokens), 0)::bigint,
	coalesce(sum(cost_usd), 0) AS cost, least(coalesce(sum(model_calls), 0), 2147483647)::int,
	coalesce(sum(estimated_usd), 0), least(coalesce(sum(unpriced_calls), 0), 2147483647)::int`

func scanUsage(row pgx.CollectableRow) (*broodv1.UsageRow, error) {
	u := &broodv1.Usage{}
	sum := &broodv1.UsageRow{Usage: u}
	return sum, row.Scan(&sum.Key, &u.InputTokens, &u.OutputTokens, &u.CacheReadTokens, &u.CacheWriteTokens,
		&u.CostUsd, &u.ModelCalls, &u.EstimatedCostUsd, &u.UnpricedCalls)
}

// FirstID is the lowest id that a run made at or after t can have.
func FirstID(t time.Time) string {
	ms := max(t.UnixMilli(), 0)
	return fmt.Sprintf("%08x-%04x-0000-0000-000000000000", ms>>16, ms&0xffff)
}

// Usage sums tokens and cost.
func (s *Store) Usage(ctx context.Context, req *broodv1.GetUsageRequest) (*broodv1.GetUsageResponse, error) {
	since, page := req.GetSince().AsTime().Truncate(time.Hour), Page{req.GetPageSize(), req.GetPageToken()}
	var w where
	w.and("hour >= ? AND (model_calls > 0 OR cost_usd > 0 OR input_tokens > 0)", since)
	w.equal("agent_id", req.GetAgentId())
	total, err := Collect(ctx, s, scanUsage, "SELECT '', "+usageSums+" FROM usage"+w.String(), w.args...)
	if err != nil {
		return nil, err
	}
	out := &broodv1.GetUsageResponse{Total: total[0].GetUsage()}
	key, order := "agent_id", "cost DESC, 1"
	switch req.GetBy() {
	case broodv1.UsageGroup_USAGE_GROUP_UNSPECIFIED, broodv1.UsageGroup_USAGE_GROUP_AGENT:
	case broodv1.UsageGroup_USAGE_GROUP_MODEL:
		key = "model"
	case broodv1.UsageGroup_USAGE_GROUP_CHANNEL:
		key = "coalesce(nullif(channel, ''), 'api')"
	case broodv1.UsageGroup_USAGE_GROUP_DAY:
		key, order = "to_char(hour AT TIME ZONE 'UTC', 'YYYY-MM-DD')", "1 DESC"
	case broodv1.UsageGroup_USAGE_GROUP_HOUR:
		key, order = `to_char(hour AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:00:00"Z"')`, "1 DESC"
	case broodv1.UsageGroup_USAGE_GROUP_TREE:
		return out, s.usageByTree(ctx, RunFilter{AgentID: req.GetAgentId(), Roots: true, Since: FirstID(since)}, page, out)
	case broodv1.UsageGroup_USAGE_GROUP_SESSION:
		return out, s.usageBySession(ctx, SessionFilter{AgentID: req.GetAgentId(), Archived: true, Since: since}, page, out)
	default:
		return nil, refusal.New(refusal.Invalid, "by: %d is not a grouping", req.GetBy())
	}
	var offset uint64
	if page.Token != "" {
		if offset, err = strconv.ParseUint(page.Token, 10, 31); err != nil {
			return nil, page.badToken()
		}
	}
	next := func(*broodv1.UsageRow) string { return strconv.Itoa(int(offset) + page.size()) }
	out.Rows, out.NextPageToken, err = readPage(ctx, s, page, scanUsage, next,
		"SELECT "+key+", "+usageSums+" FROM usage"+w.String()+" GROUP BY 1 ORDER BY "+order+" OFFSET "+w.arg(offset), &w)
	return out, err
}

func (s *Store) usageByTree(ctx context.Context, filter RunFilter, page Page, out *broodv1.GetUsageResponse) error {
	roots, next, err := s.Runs(ctx, filter, page)
	for _, root := range roots {
		out.Rows = append(out.Rows, &broodv1.UsageRow{Key: root.GetId(), Usage: root.GetTreeUsage()})
	}
	out.NextPageToken = next
	return err
}

func (s *Store) usageBySession(ctx context.Context, filter SessionFilter, page Page, out *broodv1.GetUsageResponse) error {
	sessions, next, err := s.Sessions(ctx, filter, page)
	if err != nil {
		return err
	}
	keys := make([]string, len(sessions))
	for i, session := range sessions {
		keys[i] = session.GetSession().GetKey()
	}
	out.NextPageToken = next
	out.Rows, err = s.SessionUsage(ctx, filter.Since, keys...)
	return err
}

// SessionUsage sums what each session's own runs have used since a time.
func (s *Store) SessionUsage(ctx context.Context, since time.Time, keys ...string) ([]*broodv1.UsageRow, error) {
	return Collect(ctx, s, scanUsage, `SELECT key, sums.* FROM unnest($1::text[]) WITH ORDINALITY wanted (key, n), LATERAL (
		SELECT `+usageSums+` FROM runs WHERE session_key = wanted.key AND coalesce(ended_at, 'infinity') >= $2) sums ORDER BY n`, keys, since)
}
