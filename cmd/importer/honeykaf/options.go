package honeykaf

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jessevdk/go-flags"

	"github.com/dataflow/dataflow/cmd/importer"
)

// options are read by the library that honeykaf uses. Its INI files go by the names
// of the groups and fields, so those cannot change.
type options struct {
	APIHost          string `long:"api_host"`
	ConfigFile       string `long:"config" short:"c" no-ini:"true"`
	NumSenders       uint   `long:"poolsize" short:"P"`
	BatchFrequencyMs uint32 `long:"send_frequency_ms"`
	BatchSize        uint   `long:"send_batch_size"`

	DropFields        []string `long:"drop_field"`
	ScrubFields       []string `long:"scrub_field"`
	AddFields         []string `long:"add_field"`
	RequestShape      []string `long:"request_shape"`
	ShapePrefix       string   `long:"shape_prefix"`
	RequestPattern    []string `long:"request_pattern"`
	RequestParseQuery string   `long:"request_parse_query"`
	RequestQueryKeys  []string `long:"request_query_keys"`

	GoalSampleRate int      `long:"goal_samplerate"`
	DynSample      []string `long:"dynsampling"`
	DynWindowSec   int32    `long:"dynsample_window"`
	MinSampleRate  int      `long:"dynsample_minimum"`

	BackOff        bool   `long:"backoff"`
	Debug          bool   `long:"debug"`
	StatusInterval uint   `long:"status_interval"`
	Localtime      bool   `long:"localtime"`
	Timezone       string `long:"timezone"`
	PrefixRegex    string `long:"log_prefix"`

	Required struct {
		WriteKey string `long:"writekey" short:"k"`
		Dataset  string `long:"dataset" short:"d"`
	} `group:"Required Options"`
	Modes struct {
		Help         bool `long:"help"`
		Version      bool `long:"version"`
		WriteManPage bool `long:"write-man-page"`
	} `group:"Other Modes"`
	JSON struct {
		TimeFieldName   string `long:"timefield"`
		TimeFieldFormat string `long:"format"`
	} `group:"JSON Parser Options" namespace:"json"`
	Kafka struct {
		Server    string `long:"server"`
		Port      string `long:"port"`
		Topic     string `long:"topic"`
		Partition int32  `long:"partition"`
	} `group:"Kafka Tailing Options" namespace:"kafka"`

	// Start is ours, and not honeykaf's.
	Start string `long:"start" no-ini:"true"`
}

func defaults() *options {
	o := &options{
		APIHost: "https://api.honeycomb.io/", NumSenders: 80, BatchFrequencyMs: 100, BatchSize: 50,
		RequestParseQuery: "whitelist", DynWindowSec: 30, MinSampleRate: 1, StatusInterval: 60,
	}
	o.Kafka.Server, o.Kafka.Port, o.Kafka.Topic = "localhost", "9092", "my_topic"
	return o
}

// readOptions takes flags, and at most one file: an INI file or a saved command line.
func readOptions(args []string) (*options, error) {
	o := defaults()
	files, err := o.readFlags(args)
	if o.ConfigFile != "" {
		files = append(files, o.ConfigFile)
	}
	switch {
	case err != nil || len(files) == 0:
		return o, err
	case len(files) > 1:
		return nil, fmt.Errorf("honeykaf reads one file, and %d arguments are not flags", len(files))
	}
	text, err := importer.ReadText(files[0])
	if err != nil {
		return nil, err
	}
	if o, err = readFile(text); err != nil {
		return nil, fmt.Errorf("%s: %w", files[0], err)
	}
	// A flag wins over the file, and a repeated one replaces the file's list.
	_, err = o.readFlags(args)
	return o, err
}

// readFlags returns the arguments that are neither flags nor the program's name.
func (o *options) readFlags(args []string) (others []string, err error) {
	others, err = flags.NewParser(o, flags.None).ParseArgs(args)
	return slices.DeleteFunc(others, isProgram), err
}

func isProgram(word string) bool {
	return path.Base(word) == "honeykaf" || path.Base(word) == "honeykafka"
}

func readFile(text string) (*options, error) {
	if !isCommandLine(text) {
		return readINI(text)
	}
	words, err := importer.Words(text)
	if err != nil {
		return nil, err
	}
	o := defaults()
	others, err := o.readFlags(words)
	switch {
	case err != nil:
		return nil, err
	case len(others) > 0:
		return nil, errors.New("a saved command line can hold only honeykaf and its flags")
	case o.ConfigFile != "":
		return nil, fmt.Errorf("it names the file %s: import that, and give the other flags on the command line", o.ConfigFile)
	}
	return o, nil
}

func isCommandLine(text string) bool {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
			return words[0][0] == '-' || isProgram(words[0]) && !strings.Contains(words[0], "=")
		}
	}
	return false
}

func readINI(text string) (*options, error) {
	o := defaults()
	err := flags.NewIniParser(flags.NewParser(o, flags.None)).Parse(strings.NewReader(text))
	if wrong, ok := errors.AsType[*flags.IniError](err); ok {
		// The library would quote the line, which may hold the write key.
		if strings.HasPrefix(wrong.Message, "malformed key=value") {
			wrong.Message = "expected `name = value`"
		}
		err = fmt.Errorf("line %d: %s", wrong.LineNumber, wrong.Message)
	}
	return o, err
}
