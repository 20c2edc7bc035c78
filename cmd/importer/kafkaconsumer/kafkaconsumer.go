// Package kafkaconsumer turns the files of mukatee/kafka-consumer into a pipeline.
package kafkaconsumer

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dataflow/dataflow/cmd/importer"
	"github.com/dataflow/dataflow/dsl"
)

// The names that the tool gives its files.
const (
	settingsFile = "kafka-importer.properties"
	idsFile      = "schema_ids.properties"
)

// Options hold what the tool's files do not say. The pipeline asks for what is empty.
type Options struct {
	Brokers []string
	Start   string
}

// conversion is an import under way.
type conversion struct {
	*importer.Pipeline
	Options
	properties map[string]string
	// read marks the properties that the pipeline accounts for.
	read map[string]bool
	// idsPath is the file of schema ids, and schemasDir the folder of the files that it names.
	idsPath, schemasDir string
	sources             int
}

// Import returns the pipeline for the tool's working folder, or for its properties
// file. Either may be followed by the file of schema ids and the folder of schemas.
func Import(paths []string, options Options) ([]byte, error) {
	c := &conversion{Pipeline: importer.NewPipeline(""), Options: options, read: map[string]bool{}}
	path, err := c.locate(paths)
	if err != nil {
		return nil, err
	}
	if c.properties, err = importer.ReadFile(path, importer.ReadProperties); err != nil {
		return nil, err
	}
	c.About("Imported from kafka-consumer's %s.", filepath.Base(path))
	switch kind := c.require("consumer_type"); strings.ToLower(kind) {
	case "influx":
		c.toInfluxDB()
	case "cassandra":
		c.toCassandra()
	default:
		c.Refuse("consumer_type", "%q is neither influx nor cassandra", kind)
	}
	c.explainTheRest()
	return c.RenderIn(dsl.Environment{Lenient: true, LookupEnv: func(string) (string, bool) { return "", false }})
}

// locate returns the properties file, and notes where the schemas are.
func (c *conversion) locate(paths []string) (string, error) {
	path := paths[0]
	if isDir(path) {
		path = filepath.Join(path, settingsFile)
	}
	for _, other := range paths[1:] {
		switch {
		case isDir(other):
			c.schemasDir = other
		case filepath.Ext(other) == ".avsc":
			c.schemasDir = filepath.Dir(other)
		case c.idsPath != "":
			return "", fmt.Errorf("%s and %s cannot both hold the schema ids", c.idsPath, other)
		default:
			c.idsPath = other
		}
	}
	c.idsPath = cmp.Or(c.idsPath, filepath.Join(filepath.Dir(path), idsFile))
	c.schemasDir = cmp.Or(c.schemasDir, filepath.Join(filepath.Dir(c.idsPath), "schemas"))
	return path, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (c *conversion) get(key string) string {
	c.read[key] = true
	return strings.TrimSpace(c.properties[key])
}

func (c *conversion) require(key string) string {
	value := c.get(key)
	if value == "" {
		c.Refuse(key, "it is missing")
	}
	return value
}

// topic is a topic, with the properties that name it and its database.
type topic struct{ name, key, databaseKey string }

// topics lists those of one format: avro, json or telegraf.
func (c *conversion) topics(format string) (topics []topic) {
	base, postfix := "kafka_"+format+"_topic", cmp.Or(c.get("db_postfix"), "_db")
	for n := 1; ; n++ {
		key := fmt.Sprint(base, n)
		if _, ok := c.properties[key]; !ok {
			break
		}
		// Of a topic that is listed twice, the last counts. One must be listed even if there is none.
		name := c.get(key)
		if topics = slices.DeleteFunc(topics, func(t topic) bool { return t.name == name }); name != "" {
			topics = append(topics, topic{name, key, key + postfix})
		}
	}
	// Earlier versions, and the tool's example, have one topic of each format and one database.
	if len(topics) == 0 && c.get(base) != "" {
		return []topic{{c.get(base), base, "influx_db_name"}}
	}
	return topics
}

// addSource adds the source of one format's topics, under the format's name.
func (c *conversion) addSource(format string, topics []topic) *importer.Map {
	source := c.Source(format, "kafka")
	brokers := importer.ListOf[importer.Fixed](c.Brokers...)
	if len(brokers) == 0 {
		brokers = importer.List{importer.Raw("${" + c.Variable("KAFKA_BROKERS", "host:port of some brokers, with commas between them") + "}")}
	}
	source.Set("brokers", brokers).From("--brokers")
	var names, keys []string
	for _, t := range topics {
		names, keys = append(names, t.name), append(keys, t.key)
	}
	source.Set("topics", importer.ListOf[importer.Fixed](names...)).From(strings.Join(keys, ", "))
	group := c.require("kafka_group")
	// In one group, a change to one source would interrupt the others.
	if c.sources++; c.sources > 1 {
		group += "-" + format
	}
	source.Set("group", importer.Fixed(group)).From("kafka_group")
	c.Cutover(source, "kafka-consumer", c.Start)
	return source
}

func (c *conversion) explainTheRest() {
	isTopic := regexp.MustCompile(`^kafka_(avro|json|telegraf)_topic`)
	for _, key := range slices.Sorted(maps.Keys(c.properties)) {
		switch {
		case c.read[key]:
		case key == "zookeeper_url":
			c.Ignore(key, "brokers are named directly")
		case key == "thread_count":
			c.Ignore(key, "partitions are read in parallel")
		case strings.HasPrefix(key, "influx_") || strings.HasPrefix(key, "cassandra_") || key == "kafka_cluster":
			c.Ignore(key, "not used")
		case isTopic.MatchString(key):
			c.Ignore(key, "not used: topics count from 1 to the first gap, and Cassandra takes only Avro")
		default:
			c.Ignore(key, "kafka-consumer has no such property")
		}
	}
}
