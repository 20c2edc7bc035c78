package logs2kafka

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
)

type options struct {
	brokers, topicPrefix, defaultTopic string
	gelfPort, syslogPort               string
	statsdHost, statsdPort             string
	serverIP, logsPath                 string
	debug, disableKafka                bool

	// origins names the flag or variable that gave each flag its value.
	origins map[string]string
	// unknown lists the variables that were assigned, and that logs2kafka does not read.
	unknown []string
}

// variables holds the variable behind each flag. logs2kafka documents STATSD_PORT,
// but by mistake reads the port from STATSD_HOST.
var variables = map[string]string{
	"kafka-connection-string": "KAFKA_CONNECTION_STRING", "topic-prefix": "TOPIC_PREFIX", "default-topic": "TOPIC",
	"graylog-port": "GRAYLOG_LISTEN_PORT", "syslog-port": "SYSLOG_LISTEN_PORT",
	"statsd-host": "STATSD_HOST", "statsd-port": "STATSD_PORT",
	"server-ip": "SERVER_IP", "file-logs-path": "LOGS2KAFKA_FILE_LOGS_PATH", "debug": "LOGS2KAFKA_DEBUG",
}

func (o *options) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("logs2kafka", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.brokers, "kafka-connection-string", "localhost:9092", "")
	flags.StringVar(&o.topicPrefix, "topic-prefix", "service", "")
	flags.StringVar(&o.defaultTopic, "default-topic", "unknown", "")
	flags.StringVar(&o.gelfPort, "graylog-port", "5044", "")
	flags.StringVar(&o.syslogPort, "syslog-port", "8601", "")
	flags.StringVar(&o.statsdHost, "statsd-host", "localhost", "")
	flags.StringVar(&o.statsdPort, "statsd-port", "8125", "")
	flags.StringVar(&o.serverIP, "server-ip", "", "")
	flags.StringVar(&o.logsPath, "file-logs-path", "/tmp", "")
	flags.BoolVar(&o.debug, "debug", false, "")
	flags.BoolVar(&o.disableKafka, "disable-kafka", false, "")
	return flags
}

// readOptions lets a flag win over a variable, and the command line over a file.
// The environment is read only if no file is named.
func readOptions(args []string, getenv func(string) string) (*options, error) {
	o := &options{origins: map[string]string{}}
	flags, assigned := o.flagSet(), map[string]string{}
	files, err := readWords(flags, args, assigned)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		text, err := importer.ReadText(file)
		if err != nil {
			return nil, err
		}
		if err := readSaved(flags, text, assigned); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	if _, err := readWords(flags, args, assigned); err != nil {
		return nil, err
	}

	flags.Visit(func(given *flag.Flag) { o.origins[given.Name] = "--" + given.Name })
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value, ok := assigned[variables[name]]
		delete(assigned, variables[name])
		if !ok && len(files) == 0 {
			value = getenv(variables[name])
		}
		if value == "" || o.origins[name] != "" {
			continue
		}
		if o.origins[name] = variables[name]; flags.Set(name, value) != nil {
			return nil, importer.Problem{Property: variables[name], Message: strconv.Quote(value) + " is neither true nor false"}
		}
	}
	o.unknown = slices.Sorted(maps.Keys(assigned))
	return o, nil
}

func readSaved(flags *flag.FlagSet, text string, assigned map[string]string) error {
	words, err := importer.Words(text)
	if err != nil {
		return err
	}
	others, err := readWords(flags, words, assigned)
	if len(others) > 0 {
		return fmt.Errorf("%.40q is neither a flag nor NAME=value", others[0])
	}
	return err
}

// readWords reads the flags and assignments of a command line, and returns the other words.
func readWords(flags *flag.FlagSet, words []string, assigned map[string]string) (others []string, err error) {
	assignment := regexp.MustCompile(`^\w+=`)
	for {
		if err := flags.Parse(words); err != nil || flags.NArg() == 0 {
			return others, err
		}
		switch word := flags.Arg(0); {
		case assignment.MatchString(word):
			name, value, _ := strings.Cut(word, "=")
			assigned[name] = value
		case word != "export" && word != "exec" && path.Base(word) != "logs2kafka":
			others = append(others, word)
		}
		words = flags.Args()[1:]
	}
}
