package cli

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (completionCommand) Help() string {
	return "It completes commands, flags and the ids of runs. perdure must be on the PATH.\n\n" +
		formatExamples(
			"completion bash >> ~/.bashrc",
			"completion zsh >> ~/.zshrc",
			"completion fish > ~/.config/fish/completions/perdure.fish",
		)
}

// completionScripts make each shell run this program with the partial command line in COMP_LINE.
var completionScripts = map[string]string{
	"bash": "complete -o default -C perdure perdure",
	"zsh":  "(( $+functions[compdef] )) || { autoload -U compinit && compinit }\nautoload -U bashcompinit && bashcompinit\ncomplete -o default -C perdure perdure",
	"fish": `complete -c perdure -f -a '(env COMP_LINE=(commandline -cp) perdure)'
complete -c perdure -F -n '__fish_seen_subcommand_from serve backup restore -f --input-file --tls-ca'`,
}

func (c *completionCommand) Run() error { return printLines(completionScripts[c.Shell]) }

// handleCompletion prints the completions and exits if COMP_LINE is set. The shell completes file names
// itself, because it can quote them.
func handleCompletion(ctx context.Context, parser *kong.Kong) {
	kongplete.Complete(parser, kongplete.WithPredictor("run", complete.PredictFunc(func(line complete.Args) []string {
		return completeRunID(ctx, parser, line.Last)
	})))
}

// shellSafePattern matches the ids that can be completed: bash inserts a completion without quoting it.
var shellSafePattern = regexp.MustCompile(`^\w[\w./+,-]*$`)

// completeRunID lists the run ids with prefix, from the server that COMP_LINE and the environment select.
// It returns nil if the connection fails.
func completeRunID(ctx context.Context, parser *kong.Kong, prefix string) (ids []string) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	parsed, err := parser.Parse(append([]string{"instances", "list"}, extractServerFlags(os.Getenv("COMP_LINE"))...))
	if err != nil || strings.HasPrefix(prefix, "-") {
		return nil
	}
	flags := parsed.Selected().Parent.Target.Interface().(instancesCommand).clientFlags
	flags.Timeout = Duration(2 * time.Second)
	s, err := flags.ProvideSession(ctx, cancel)
	if err != nil {
		return nil
	}
	client, err := s.connect()
	if err != nil {
		return nil
	}
	_ = forEachRow(s, runFilter{Prefix: nonEmptyString(prefix)}.listRuns(s, client, false), func(run runView) bool {
		ids = append(ids, run.ID)
		return len(ids) < listPageSize
	})
	return slices.DeleteFunc(ids, func(id string) bool { return !shellSafePattern.MatchString(id) })
}

var serverFlagPattern = regexp.MustCompile(`\s(--(?:endpoint|hub|token|tls-ca))[= ]+(\S+)`)

func extractServerFlags(line string) (args []string) {
	for _, match := range serverFlagPattern.FindAllStringSubmatch(line, -1) {
		args = append(args, match[1]+"="+strings.Trim(match[2], `'"`))
	}
	return args
}
