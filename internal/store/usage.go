package store

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

const usageSums = `coalesce(sum(input_tokens), 0)::bigint, coalesce(sum(output_tokens), 0)::bigint,
	coalesce(sum(cache_read_tokens), 0)::bigint, coalesce(sum(cache_write_tokens), 0)::bigint,
	coalesce(sum(cost_usd), 0) AS cost, coalesce(sum(estimated_usd), 0),
	least(coalesce(sum(model_calls), 0), 2147483647)::int, least(coalesce(sum(unpriced_calls), 0), 2147483647)::int,
	coalesce(sum(cache_saved_usd), 0)`

const (
	mostCostFirst   = "cost DESC"
	mostTokensFirst = "sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens) DESC"
)

// rankedGroups gives the key of each grouping whose largest sums come first, but for that by user.
var rankedGroups = map[broodv1.UsageGroup]string{
	broodv1.UsageGroup_USAGE_GROUP_UNSPECIFIED: "agent_id",
	broodv1.UsageGroup_USAGE_GROUP_AGENT:       "agent_id",
	broodv1.UsageGroup_USAGE_GROUP_MODEL:       "model",
	broodv1.UsageGroup_USAGE_GROUP_CHANNEL:     "coalesce(nullif(channel, ''), 'api')",
	broodv1.UsageGroup_USAGE_GROUP_PROJECT:     "project",
}

// timeGroups gives the key of each grouping by time.
var timeGroups = map[broodv1.UsageGroup]string{
	broodv1.UsageGroup_USAGE_GROUP_DAY:  "to_char(hour AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
	broodv1.UsageGroup_USAGE_GROUP_HOUR: `to_char(hour AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:00:00"Z"')`,
}

// scanUsage reads a key, a project and usageSums.
func scanUsage(row pgx.CollectableRow) (*broodv1.UsageRow, error) {
	u := &broodv1.Usage{}
	sum := &broodv1.UsageRow{Usage: u}
	return sum, row.Scan(&sum.Key, &sum.Project, &u.InputTokens, &u.OutputTokens, &u.CacheReadTokens,
		&u.CacheWriteTokens, &u.CostUsd, &u.EstimatedCostUsd, &u.ModelCalls, &u.UnpricedCalls, &u.CacheSavedUsd)
}

// Usage sums tokens and cost.
func (s *Store) Usage(ctx context.Context, req *broodv1.GetUsageRequest) (*broodv1.GetUsageResponse, error) {
	isRanked := rankedGroups[req.GetBy()] != "" || req.GetBy() == broodv1.UsageGroup_USAGE_GROUP_USER
	if req.GetRankByTokens() && !isRanked {
		return nil, refusal.New(refusal.Invalid, "rankByTokens is for sums by agent, model, channel, user or project")
	}
	since := req.GetSince().AsTime().Truncate(time.Hour)
	page := Page{req.GetPageSize(), req.GetPageToken()}
	var w where
	w.and("hour >= ?", since)
	w.equal("agent_id", req.GetAgentId())
	w.inScope(ctx, usageTable)
	total, err := Collect(ctx, s, scanUsage, "SELECT '', '', "+usageSums+" FROM usage"+w.String(), w.args...)
	if err != nil {
		return nil, err
	}
	out := &broodv1.GetUsageResponse{Total: total[0].GetUsage()}
	if page.Token == "" {
		out.CacheMisses, err = s.cacheMisses(ctx, since, req.GetAgentId())
		if err != nil {
			return nil, err
		}
	}
	switch req.GetBy() {
	case broodv1.UsageGroup_USAGE_GROUP_TREE:
		filter := RunFilter{AgentID: req.GetAgentId(), Roots: true, Since: FirstID(since)}
		out.Rows, out.NextPageToken, err = s.usageByTree(ctx, filter, page)
	case broodv1.UsageGroup_USAGE_GROUP_SESSION:
		filter := SessionFilter{AgentID: req.GetAgentId(), Archived: true, Since: since}
		out.Rows, out.NextPageToken, err = s.usageBySession(ctx, filter, page)
	default:
		out.Rows, out.NextPageToken, err = s.usageByGroup(ctx, req, &w, page)
	}
	return out, err
}

func (s *Store) cacheMisses(ctx context.Context, since time.Time, agentID string) ([]*broodv1.CacheMisses, error) {
	var w where
	w.and("cache_miss IS NOT NULL AND ended_at >= ?", since)
	w.equal("agent_id", agentID)
	w.inScope(ctx, usageTable) // whose columns it has
	scan := func(row pgx.CollectableRow) (*broodv1.CacheMisses, error) {
		var cause string
		misses := &broodv1.CacheMisses{}
		err := row.Scan(&cause, &misses.Calls, &misses.Tokens)
		misses.Cause = broodv1.CacheMiss(broodv1.CacheMiss_value["CACHE_MISS_"+cause])
		return misses, err
	}
	const sums = "upper(replace(cache_miss, '-', '_')), count(*)::int, sum(input_tokens + cache_write_tokens)::bigint"
	return Collect(ctx, s, scan, "SELECT "+sums+" FROM model_calls"+w.String()+" GROUP BY 1 ORDER BY 3 DESC", w.args...)
}

func (s *Store) usageByGroup(
	ctx context.Context, req *broodv1.GetUsageRequest, w *where, page Page,
) ([]*broodv1.UsageRow, string, error) {
	sql, err := usageQuery(req, w)
	if err != nil {
		return nil, "", err
	}
	offset, err := strconv.ParseUint(page.Token, 10, 31)
	if err != nil && page.Token != "" {
		return nil, "", page.badToken()
	}
	next := func(*broodv1.UsageRow) string { return strconv.Itoa(int(offset) + page.size()) }
	return readPage(ctx, s, page, scanUsage, next, sql+" OFFSET "+w.arg(offset), w)
}

func usageQuery(req *broodv1.GetUsageRequest, w *where) (string, error) {
	by := req.GetBy()
	rank := mostCostFirst
	if req.GetRankByTokens() {
		rank = mostTokensFirst
	}
	if by == broodv1.UsageGroup_USAGE_GROUP_USER {
		// Someone who comes back after an erasure has a new id, and is still one row. The
		// kind keeps apart a chat's sender and a user of the API who have the same name.
		const named = "(SELECT id AS user_id, kind, name FROM all_users) named USING (user_id)"
		return "SELECT name, project, " + usageSums + " FROM usage JOIN " + named + w.String() +
			" GROUP BY name, project, kind ORDER BY " + rank + ", project, name, kind", nil
	}
	sums := ", '', " + usageSums + " FROM usage" + w.String() + " GROUP BY 1 ORDER BY "
	switch {
	case rankedGroups[by] != "":
		return "SELECT " + rankedGroups[by] + sums + rank + ", 1", nil
	case timeGroups[by] != "":
		return "SELECT " + timeGroups[by] + sums + "1 DESC", nil
	default:
		return "", refusal.New(refusal.Invalid, "by: %d is not a grouping", by)
	}
}

func (s *Store) usageByTree(ctx context.Context, filter RunFilter, page Page) ([]*broodv1.UsageRow, string, error) {
	roots, next, err := s.Runs(ctx, filter, page)
	rows := column.Of(roots, func(root *broodv1.Run) *broodv1.UsageRow {
		return &broodv1.UsageRow{Key: root.GetId(), Usage: root.GetTreeUsage()}
	})
	return rows, next, err
}

func (s *Store) usageBySession(
	ctx context.Context, filter SessionFilter, page Page,
) ([]*broodv1.UsageRow, string, error) {
	sessions, next, err := s.Sessions(ctx, filter, page)
	if err != nil {
		return nil, "", err
	}
	rows, err := s.SessionUsage(ctx, filter.Since, column.Of(sessions, record.NameOf)...)
	return rows, next, err
}

// SessionUsage sums what each session's own runs have used since a time, in the order of the names.
func (s *Store) SessionUsage(
	ctx context.Context, since time.Time, names ...record.SessionName,
) ([]*broodv1.UsageRow, error) {
	keys, userIDs := nameColumns(names)
	sums, err := s.Queries.UsageOfSessions(ctx, keys, userIDs, column.Time(since))
	byName := map[record.SessionName]*broodv1.Usage{}
	for _, name := range names {
		byName[name] = &broodv1.Usage{}
	}
	for _, sum := range sums {
		byName[record.SessionName{UserID: sum.UserID.String(), Key: sum.SessionKey}] = &broodv1.Usage{
			InputTokens: sum.InputTokens, OutputTokens: sum.OutputTokens,
			CacheReadTokens: sum.CacheReadTokens, CacheWriteTokens: sum.CacheWriteTokens,
			CostUsd: sum.CostUsd, EstimatedCostUsd: sum.EstimatedUsd,
			ModelCalls: sum.ModelCalls, UnpricedCalls: sum.UnpricedCalls, CacheSavedUsd: sum.CacheSavedUsd,
		}
	}
	return column.Of(names, func(name record.SessionName) *broodv1.UsageRow {
		return &broodv1.UsageRow{Key: name.Key, Usage: byName[name]}
	}), err
}

// SpentToday returns the dollars that each agent, and each account with a daily budget, has spent on a day in UTC.
func (s *Store) SpentToday(ctx context.Context, now time.Time) (map[string]float64, error) {
	rows, err := s.Queries.SpentSince(ctx, column.Time(now.Truncate(24*time.Hour)), column.Day(now))
	spent := make(map[string]float64, len(rows))
	for _, row := range rows {
		spent[row.Account] = row.CostUsd
	}
	return spent, err
}
