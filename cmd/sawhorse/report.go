package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/internal/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Work with the results of runs",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(mergeCommand())
	return cmd
}

func mergeCommand() *cobra.Command {
	var into, summary string
	cmd := &cobra.Command{
		Use:   "merge DIR...",
		Short: "Join the results of a run's shards",
		Long: `Join the artifacts directories of a run's shards into one.

It fails if a spec failed, or if a shard is missing, damaged, duplicated or from another run.
The results of the sound shards are written even then.`,
		Example: `  sawhorse report merge _shards/* --summary "$GITHUB_STEP_SUMMARY"`,
		RunE: func(cmd *cobra.Command, dirs []string) error {
			if err := checkMerge(dirs, cmp.Or(into, artifacts.DefaultName)); err != nil {
				return err
			}
			shards, err := report.ReadShards(dirs)
			if err != nil {
				return err
			}
			return withArtifacts(into, cmd.OutOrStdout(), func(dir *artifacts.Dir) (report.Report, error) {
				merged, err := shards.Merge(dir)
				if err == nil && summary != "" {
					err = appendTo(summary, merged.Markdown())
				}
				return merged, err
			})
		},
	}
	cmd.Flags().Var((*pathFlag)(&into), "artifacts", "write the merged results to this `dir` (default "+artifacts.DefaultName+")")
	cmd.Flags().Var((*pathFlag)(&summary), "summary", "append a summary in Markdown to this `file`")
	return cmd
}

func checkMerge(dirs []string, into string) error {
	if len(dirs) == 0 {
		return errors.New("name the artifacts directory of each shard")
	}
	target, _ := os.Stat(into)
	for _, dir := range dirs {
		if source, _ := os.Stat(dir); os.SameFile(source, target) {
			return fmt.Errorf("the merged results would replace the shard in %s; choose another place with --artifacts", dir)
		}
	}
	return nil
}

func appendTo(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return fmt.Errorf("writing the summary: %w", err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
