package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/record"
)

const defaultConfig = "brood.json5"

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// configFlag adds --config. The function that it returns gives the file to read, or "" for none.
func configFlag(cmd *cobra.Command) (path func() string) {
	flag := cmd.Flags().String("config", "",
		"the config `file` (default $BROOD_CONFIG, else ./"+defaultConfig+" if it exists)")
	_ = cmd.MarkFlagFilename("config", "json5", "json")
	return func() string {
		named := cmp.Or(*flag, os.Getenv("BROOD_CONFIG"))
		if named != "" {
			return named
		}
		_, err := os.Stat(defaultConfig)
		if err != nil {
			return ""
		}
		return defaultConfig
	}
}

func dataFlag(cmd *cobra.Command) *string {
	data := cmd.Flags().String("data", "",
		"the data `folder` (default $BROOD_DATA, else ~/.brood/data; for root /var/lib/brood)")
	_ = cmd.MarkFlagDirname("data")
	return data
}

func conversationFlags(cmd *cobra.Command, agent, session *string) {
	cmd.Flags().StringVar(agent, "agent", "", "the agent's `id` (default the config's default agent)")
	cmd.Flags().StringVar(session, "session", "", "the conversation: any short name, or a full session `key`")
}

// oneArg accepts exactly one argument, which errors call by this name.
func oneArg(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("%s takes only one %s", cmd.Name(), name)
		}
		return atLeastArgs(1, name)(cmd, args)
	}
}

func atLeastArgs(count int, names string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < count {
			return fmt.Errorf("%s needs %s", cmd.Name(), names)
		}
		return nil
	}
}

// parseAge reads a length of time, such as 90m or 7d.
func parseAge(text string) (age time.Duration, valid bool) {
	digits, inDays := strings.CutSuffix(text, "d")
	days, err := strconv.ParseUint(digits, 10, 16)
	if inDays && err == nil {
		return time.Duration(days) * 24 * time.Hour, true
	}
	age, err = time.ParseDuration(text)
	return age, err == nil && age >= 0
}

// parseTime reads the value of a flag such as --since. It is nil for "".
func parseTime(flag, text string, now time.Time) (*timestamppb.Timestamp, error) {
	if text == "" {
		return nil, nil
	}
	age, isAge := parseAge(text)
	if isAge {
		return timestamppb.New(now.Add(-age)), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		at, err := time.Parse(layout, text)
		if err == nil {
			return timestamppb.New(at), nil
		}
	}
	return nil, clierr.Usagef("--%s %q is not an age (24h, 7d), a date (2026-12-01) or an RFC 3339 time", flag, text)
}

type enum interface {
	~int32
	fmt.Stringer
	Descriptor() protoreflect.EnumDescriptor
}

// enumFlag adds a flag whose values are the words of an enum that is numbered from 1 without gaps.
func enumFlag[E enum](cmd *cobra.Command, value *E, name, usage string) {
	flag := enumValue[E]{value: value}
	for n := 1; n < (*value).Descriptor().Values().Len(); n++ {
		flag.words = append(flag.words, record.Word(E(n)))
	}
	cmd.Flags().Var(flag, name, usage+": "+strings.Join(flag.words, ", "))
	completeWith(cmd, name, flag.words)
}

func completeWith(cmd *cobra.Command, flag string, words []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

type enumValue[E enum] struct {
	value *E
	words []string
}

func (f enumValue[E]) String() string { return record.Word(*f.value) }
func (f enumValue[E]) Type() string   { return "string" }

func (f enumValue[E]) Set(word string) error {
	i := slices.Index(f.words, strings.ToLower(word))
	if i < 0 {
		return fmt.Errorf("use one of %s", strings.Join(f.words, ", "))
	}
	*f.value = E(i + 1)
	return nil
}

// userFlag is for a command that starts work.
func userFlag(cmd *cobra.Command, user *string) {
	cmd.Flags().StringVar(user, "user", "", "do it for the user with this `name` (default the operator, or the key's)")
}

// ownerFlags are for a command that finds work.
func ownerFlags(cmd *cobra.Command, project, user *string) {
	cmd.Flags().StringVar(user, "user", "", "look only at the user with this `name`")
	cmd.Flags().StringVar(project, "project", "", "look only in the project with this `name`")
}
