package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/policy"
	"github.com/brood-agents/brood/internal/record"
)

func modelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "models",
		Short:   "Show each model's window, price and keys, or refresh the prices",
		Example: examples("brood models", "brood models --provider anthropic", "brood models refresh"),
		Args:    cobra.NoArgs,
	}
	cmd.AddCommand(refreshModelsCommand())
	provider := cmd.Flags().String("provider", "", "list every model that is known of the provider with this `name`")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		answer, err := fetchAll(ctx, r.once.ListModels, &broodv1.ListModelsRequest{Provider: *provider})
		if errors.Is(err, client.ErrUnavailable) {
			r.note("No server answers, so this is from the config and the built-in catalogue.")
			answer, err = modelsOfConfig(r.finder.ConfigPath, *provider)
		}
		if err != nil {
			return err
		}
		err = r.table(answer, modelsTable(answer.GetModels()), "No models. `brood config check` says what is missing.")
		if err != nil || r.json || len(answer.GetModels()) == 0 {
			return err
		}
		return terminal.PrintLines(r.out, append([]string{""}, modelNotes(answer.GetModels())...))
	})
}

func modelsOfConfig(path, provider string) (*broodv1.ListModelsResponse, error) {
	cfg, err := policy.Load(path)
	if err != nil {
		return nil, clierr.Usage(err)
	}
	names, err := cfg.ModelNames(provider)
	if err != nil {
		return nil, clierr.Usage(err)
	}
	answer := &broodv1.ListModelsResponse{}
	for _, name := range names {
		answer.Models = append(answer.Models, cfg.DescribeModel(name))
	}
	return answer, nil
}

func modelsTable(models []*broodv1.Model) *terminal.Table {
	table := terminal.NewTable(
		terminal.Column{Title: "MODEL", MinWidth: 28},
		terminal.Column{Title: "WINDOW", AlignRight: true},
		terminal.Column{Title: "WINDOW FROM", MinWidth: 12, DropOrder: 1},
		terminal.Column{Title: "IN", AlignRight: true},
		terminal.Column{Title: "OUT", AlignRight: true},
		terminal.Column{Title: "PRICE FROM", MinWidth: 18},
		terminal.Column{Title: "KEYS", MinWidth: 8, DropOrder: 2},
	)
	for _, model := range models {
		if model.GetError() != "" {
			table.Add(model.GetName(), "", "", "", "", "", "unusable")
			continue
		}
		var base *broodv1.ModelPrice
		var tiers []*broodv1.ModelPrice
		prices := model.GetPrices()
		if len(prices) > 0 {
			base, tiers = prices[0], prices[1:]
		}
		source := model.GetPriceSource()
		input, output := formatRates(base, source)
		table.Add(
			model.GetName(),
			humanize.Count(int64(model.GetContextWindow())),
			formatProvenance(model.GetWindowSource()),
			input,
			output,
			formatProvenance(source),
			formatKeyStates(model.GetKeys()),
		)
		for _, tier := range tiers {
			input, output := formatRates(tier, source)
			name := "└ over " + humanize.Count(int64(tier.GetAboveInputTokens())) + " of input"
			table.Add(name, "", "", input, output, "", "")
		}
	}
	return table
}

func formatRates(price *broodv1.ModelPrice, source *broodv1.Provenance) (input, output string) {
	if price == nil {
		return "?", "?"
	}
	sign := "$"
	if source.GetKind() == broodv1.ProvenanceKind_PROVENANCE_KIND_ASSUMED {
		sign = "~$"
	}
	format := func(usd float64) string {
		// It shows cents, and up to two more digits where they are not zero.
		return sign + strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("%.4f", usd), "0"), "0")
	}
	return format(price.GetInput()), format(price.GetOutput())
}

func formatProvenance(source *broodv1.Provenance) string {
	switch source.GetKind() {
	case broodv1.ProvenanceKind_PROVENANCE_KIND_CATALOG:
		return "catalogue " + source.GetAsOf().AsTime().Format(time.DateOnly)
	case broodv1.ProvenanceKind_PROVENANCE_KIND_ASSUMED:
		return "like " + source.GetLike()
	default:
		return record.Word(source.GetKind())
	}
}

func formatKeyStates(keys []*broodv1.Gate) string {
	var states []string
	for _, key := range keys {
		if key.GetState() == broodv1.GateState_GATE_STATE_UNSPECIFIED {
			states = append(states, "set")
		} else {
			states = append(states, record.Word(key.GetState()))
		}
	}
	return cmp.Or(strings.Join(states, ", "), "missing")
}

// modelNotes explains the table: its units, each model that cannot be used, and each key in trouble.
func modelNotes(models []*broodv1.Model) []string {
	notes := []string{"Prices are for a million tokens."}
	for _, model := range models {
		if model.GetError() != "" {
			notes = append(notes, terminal.OneLine(model.GetName()+": "+model.GetError()))
		}
		for _, key := range model.GetKeys() {
			if key.GetReason() == "" {
				continue
			}
			note := fmt.Sprintf("%s with the key %s is %s",
				model.GetName(), key.GetKeyId(), record.Word(key.GetState()))
			if key.GetUntil() != nil {
				note += " for " + humanize.Duration(time.Until(key.GetUntil().AsTime()))
			}
			notes = append(notes, terminal.OneLine(note+": "+key.GetReason()))
		}
	}
	return notes
}

func refreshModelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "refresh [URL|FILE]",
		Short:   "Give the running server the windows and prices in models.dev's api.json, or in a copy of it",
		Example: examples("brood models refresh", "brood models refresh api.json"),
		Args:    cobra.MaximumNArgs(1),
	}
	remoteCommand(cmd, refreshModels)
	cmd.ValidArgsFunction = nil // a file's name can be completed
	return cmd
}

func refreshModels(ctx context.Context, r *remote, args []string) error {
	source, name := catalog.DefaultSource, catalog.DefaultSource
	if len(args) > 0 {
		source, name = args[0], "the listing"
	}
	listing, faults, err := catalog.Read(ctx, source)
	if err != nil {
		return fmt.Errorf("cannot use %s, so the catalogue stays as it was: %w", name, err)
	}
	trimmed, err := json.Marshal(listing)
	if err != nil {
		return err
	}
	request := &broodv1.RefreshCatalogRequest{Listing: string(trimmed)}
	answer, err := r.patient.RefreshCatalog(ctx, request)
	if err != nil {
		return err
	}
	answer.LeftOut = faults // the server was sent only what made sense
	for _, fault := range faults {
		r.note("Left out " + terminal.OneLine(fault))
	}
	return r.report(answer, "Refreshed %s of %s.",
		humanize.Plural(answer.GetModels(), "model"), humanize.Plural(answer.GetProviders(), "provider"))
}
