package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/cli/host"
	"github.com/brood-agents/brood/internal/cli/terminal"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/node"
	"github.com/brood-agents/brood/services/router/auth"
)

func upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run every service in one process",
		Long: `Run every service in one process, with a Postgres and a NATS of its own in the data folder.
BROOD_DATABASE_URL and BROOD_NATS_URL name servers to use in their place.
The first Ctrl-C lets steps in progress finish; a second exits at once. No accepted work is lost by either.`,
		Example: examples(
			"brood up",
			"brood up --config team.json5 --data ./data --listen 127.0.0.1:0",
			"brood up --except worker",
		),
		Args: cobra.NoArgs,
	}
	options := hostFlags(cmd)
	except := cmd.Flags().StringSlice("except", nil, "leave out these `services`, to run them with brood serve")
	completeWith(cmd, "except", serviceNames())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		services, err := servicesExcept(*except)
		if err != nil {
			return err
		}
		h, err := options.newHost(cmd, services)
		if err != nil {
			return err
		}
		h.Ready = func() {
			fmt.Fprint(cmd.OutOrStdout(), readyLine(h)+consoleLine(h, cmd.OutOrStdout()))
		}
		err = h.OpenConfig()
		if err != nil {
			return err
		}
		err = h.ReadServerURLs()
		if err != nil {
			return err
		}
		return host.UntilSignal(cmd.Context(), h.Log, h.Up)
	}
	return cmd
}

func serveCommand() *cobra.Command {
	names := strings.Join(serviceNames(), ", ")
	cmd := &cobra.Command{
		Use:   "serve SERVICE",
		Short: "Run one service",
		Long: "Run one service: " + names + `. Any number of each may run.
It finds Postgres and NATS by BROOD_DATABASE_URL and BROOD_NATS_URL. Without them it joins the
brood up that runs on the data folder, and takes that one's config if it has none.`,
		Example:   examples("brood serve worker --capacity 64", "brood serve router --listen 127.0.0.1:18791"),
		Args:      oneArg("SERVICE (" + names + ")"),
		ValidArgs: serviceNames(),
	}
	options := hostFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		service, err := parseService(args[0])
		if err != nil {
			return err
		}
		h, err := options.newHost(cmd, []node.Service{service})
		if err != nil {
			return err
		}
		h.Ready = func() { fmt.Fprint(cmd.OutOrStdout(), readyLine(h)) }
		return host.UntilSignal(cmd.Context(), h.Log, h.Serve)
	}
	return cmd
}

func readyLine(h *host.Host) string {
	if h.APIURL() == "" {
		return "brood is ready\n"
	}
	return "brood is ready at " + h.APIURL() + "\n"
}

// consoleLine is only for a terminal. Other output goes to a log, which is no place for a link that signs in.
func consoleLine(h *host.Host, out io.Writer) string {
	if h.APIURL() == "" || !terminal.IsTerminal(out) {
		return ""
	}
	return "Console: " + auth.SignInLink(h.APIURL(), h.Token) + "\n"
}

// hostOptions hold the flags that up and serve share.
type hostOptions struct {
	configPath    func() string
	data          *string
	listen        string
	proxyProtocol bool
	metricsListen string
	capacity      string
	memory        string
}

func hostFlags(cmd *cobra.Command) *hostOptions {
	o := &hostOptions{configPath: configFlag(cmd), data: dataFlag(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", "",
		"the router's `host:port` (default "+local.DefaultListen+", or a free port if that is taken)")
	flags.BoolVar(&o.proxyProtocol, "proxy-protocol", false,
		"believe the caller's address in a PROXY header, for a router that only a load balancer can reach")
	flags.StringVar(&o.metricsListen, "metrics-listen", "",
		"serve /metrics on this `host:port` (default $BROOD_METRICS_LISTEN)")
	flags.StringVar(&o.capacity, "capacity", "",
		"the `number` of turns that a worker runs at once (default $BROOD_WORKER_CAPACITY)")
	flags.StringVar(&o.memory, "memory", "",
		"the `size` of the memory that a worker's turns may take, such as 2GiB (default $BROOD_WORKER_MEMORY)")
	return o
}

func (o *hostOptions) newHost(cmd *cobra.Command, services []node.Service) (*host.Host, error) {
	log, err := host.NewLogger(cmd.ErrOrStderr(), slog.LevelInfo)
	if err != nil {
		return nil, err
	}
	folder, err := local.FindFolder(*o.data)
	if err != nil {
		return nil, clierr.Usage(err)
	}
	capacityText := cmp.Or(o.capacity, os.Getenv("BROOD_WORKER_CAPACITY"), "0")
	capacity, err := strconv.ParseUint(capacityText, 10, 31)
	if err != nil {
		return nil, clierr.Usagef("--capacity or BROOD_WORKER_CAPACITY is %q, not a number of turns", capacityText)
	}
	memory, err := parseWorkerMemory(cmp.Or(o.memory, os.Getenv("BROOD_WORKER_MEMORY")))
	if err != nil {
		return nil, err
	}
	options := node.Options{Services: services, Log: log, WorkerCapacity: int(capacity), WorkerMemoryBytes: memory}
	return &host.Host{
		Options:       options,
		Folder:        folder,
		ConfigPath:    o.configPath(),
		Listen:        o.listen,
		ProxyProtocol: o.proxyProtocol,
		MetricsListen: cmp.Or(o.metricsListen, os.Getenv("BROOD_METRICS_LISTEN")),
	}, nil
}

func serviceNames() []string {
	var names []string
	for _, service := range node.All {
		names = append(names, string(service))
	}
	return names
}

func parseService(name string) (node.Service, error) {
	service := node.Service(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(node.All, service) {
		return "", clierr.Usagef("%q is not a service; use %s", name, strings.Join(serviceNames(), ", "))
	}
	return service, nil
}

func servicesExcept(names []string) ([]node.Service, error) {
	services := slices.Clone(node.All)
	for _, name := range names {
		leftOut, err := parseService(name)
		if err != nil {
			return nil, err
		}
		services = slices.DeleteFunc(services, func(service node.Service) bool { return service == leftOut })
	}
	return services, nil
}
