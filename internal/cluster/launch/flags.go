package launch

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"

	kwokoptions "sigs.k8s.io/karpenter/kwok/options"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// reserved are the controller's flags that cannot be passed through, each with the reason.
var reserved = map[string]string{
	"feature-gates":           "is Sawhorse's own --feature-gates, which goes before the --",
	"metrics-port":            "is chosen by Sawhorse, which prints the address of the metrics",
	"health-probe-port":       "is chosen by Sawhorse",
	"disable-leader-election": "is chosen by Sawhorse",
}

// valid overrides the defaults that Karpenter takes from this process's variables, which the controller does not inherit.
var valid = []string{"--log-level=info", "--preference-policy=Respect", "--min-values-policy=Strict", "--feature-gates=", "--scheduler-config="}

// ControllerFlags checks arguments as Karpenter would, and returns their values by name. For --help it prints the
// flags and returns flag.ErrHelp.
func ControllerFlags(args []string, help io.Writer) (map[string]string, error) {
	karpenter, flags := &options.Options{}, &options.FlagSet{FlagSet: flag.NewFlagSet("karpenter", flag.ContinueOnError)}
	karpenter.AddFlags(flags)
	(&kwokoptions.Options{}).AddFlags(flags)
	flags.SetOutput(io.Discard)

	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(help)
		flags.PrintDefaults()
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("the controller's flags: %w\n`sawhorse up -- --help` lists them", err)
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not one of the controller's flags, which look like --log-level=debug", flags.Arg(0))
	}
	values := typed(flags.FlagSet, args)
	for name, why := range reserved {
		if _, given := values[name]; given {
			return nil, fmt.Errorf("the controller's flag --%s %s", name, why)
		}
	}
	if err := karpenter.Parse(flags, slices.Concat(valid, args)...); err != nil {
		return nil, fmt.Errorf("the controller's flags: %w\n`sawhorse up -- --help` lists their values", err)
	}
	return values, nil
}

// typed returns the text of each flag in arguments that are valid. Karpenter's boolean flags cannot tell theirs.
func typed(flags *flag.FlagSet, args []string) map[string]string {
	values, mirror := map[string]string{}, flag.NewFlagSet("", flag.ContinueOnError)
	flags.VisitAll(func(f *flag.Flag) {
		define := mirror.Func
		if boolean, ok := f.Value.(interface{ IsBoolFlag() bool }); ok && boolean.IsBoolFlag() {
			define = mirror.BoolFunc
		}
		define(f.Name, "", func(text string) error {
			values[f.Name] = text
			return nil
		})
	})
	_ = mirror.Parse(args)
	return values
}
