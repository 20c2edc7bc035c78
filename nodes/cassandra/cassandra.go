// Package cassandra writes events as rows to Apache Cassandra.
package cassandra

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/apache/cassandra-gocql-driver/v2/lz4"

	"github.com/dataflow/dataflow/compiler/spec"
	"github.com/dataflow/dataflow/dsl"
	"github.com/dataflow/dataflow/engine"
	"github.com/dataflow/dataflow/nodes/transport"
)

// Nodes is the package's part of the catalog.
var Nodes = spec.Catalog{spec.DeclareSink[Cassandra]("cassandra")}

// Cassandra writes each event as a row, with a prepared INSERT that goes straight
// to a replica. Sending a row again changes nothing.
type Cassandra struct {
	// Hosts lists some of the cluster's nodes, as host or host:port. The rest are found
	// through them.
	Hosts []Host `yaml:"hosts" required:"true"`
	// Datacenter keeps writes to the nodes of one datacenter.
	Datacenter string `yaml:"datacenter"`
	// Keyspace holds the tables.
	Keyspace string `yaml:"keyspace" required:"true"`
	// Table is where rows go. It may vary by event.
	Table dsl.Template `yaml:"table" required:"true"`
	// Columns is a map of values, a list of the fields to write, or one {{ … }} that
	// gives an object. By default each of the event's fields is a column.
	Columns dsl.Template `yaml:"columns"`
	// TTL is how long a row lives. By default the table decides.
	TTL time.Duration `yaml:"ttl" min:"1s"`
	// Consistency is how many replicas must have a row before it counts as delivered.
	Consistency string `yaml:"consistency" enum:"local_quorum,quorum,each_quorum,all,local_one,one,two,three,any"`

	// Create makes the keyspace, tables and columns that are missing. It needs
	// `primary_key`, and a declared type for every column.
	Create bool `yaml:"create"`
	// PrimaryKey lists the columns that identify a row in the tables that `create` makes.
	PrimaryKey []string `yaml:"primary_key"`
	// PartitionKey is the start of `primary_key` that chooses a row's nodes. By default
	// it is the first column.
	PartitionKey []string `yaml:"partition_key"`
	// ReplicationFactor is that of a keyspace that `create` makes. By default it is 3, or
	// the number of nodes if there are fewer.
	ReplicationFactor int `yaml:"replication_factor" min:"1"`

	// Username is the role to log in as.
	Username string `yaml:"username"`
	// Password is that role's password.
	Password dsl.Secret `yaml:"password"`
	// TLS encrypts the connections.
	TLS *transport.TLS `yaml:"tls"`
	// Compression is the codec of the connections.
	Compression string `yaml:"compression" enum:"none,lz4"`
	spec.Network
}

// Host is the address of a node. Its port defaults to 9042.
type Host string

// UnmarshalText reads an address.
func (h *Host) UnmarshalText(text []byte) error {
	address := string(text)
	if address != "" && (!strings.Contains(address, ":") || net.ParseIP(address) != nil) {
		address = net.JoinHostPort(address, "9042")
	}
	return (*dsl.HostPort)(h).UnmarshalText([]byte(address))
}

// SetDefaults implements dsl.Defaulter.
func (s *Cassandra) SetDefaults() {
	s.Consistency, s.Compression, s.Batch.MaxEvents = "local_quorum", "none", 1000
}

const longestTTL = 20 * 365 * 24 * time.Hour

// Quoting a keyspace or table keeps its case, but allows no other characters.
var validName = regexp.MustCompile(`^\w{1,222}$`)

func checkName(what string, name []byte) error {
	if !validName.Match(name) {
		return fmt.Errorf("%.60q cannot name a %s: Cassandra allows up to 222 letters, digits and `_`", name, what)
	}
	return nil
}

// Compile implements the node.
func (s *Cassandra) Compile(c *spec.Context) spec.Sink {
	if err := checkName("keyspace", []byte(s.Keyspace)); err != nil && s.Keyspace != "" {
		c.Errorf(&s.Keyspace, "%v", err)
	}
	table := c.Setting("table", s.Table)
	name, fixed := table.Constant()
	if err := checkName("table", name.Text(nil)); err != nil && fixed && table != nil {
		c.Errorf(&s.Table, "%v", err)
	}
	if s.TTL > longestTTL {
		c.Errorf(&s.TTL, "`ttl` can be at most 20 years")
	}
	if !c.IsSet(&s.Username) {
		c.NoEffect("without `username`", &s.Password)
	}
	columns, rowType := s.compileColumns(c)
	layout, configure := s.compileLayout(c, rowType, fixed), s.compileCluster(c)
	open := func() *sink {
		return &sink{layout: layout, configure: configure}
	}
	return spec.Sink{
		Delivery:   s.Delivery(),
		NewEncoder: func(env *engine.Env) engine.Encoder { return &encoder{env: env, table: table, columns: columns} },
		Open:       func(*engine.Env) (engine.Sink, error) { return open(), nil },
		Probe: func(ctx context.Context, _ *engine.Env) error {
			probing := open()
			defer probing.Close()
			return probing.probe(ctx, string(name.Text(nil)))
		},
	}
}

// compileCluster returns what configures a session. No two may share a host policy.
func (s *Cassandra) compileCluster(c *spec.Context) func() *gocql.ClusterConfig {
	tlsConfig := s.TLS.Client(c)
	return func() *gocql.ClusterConfig {
		config := gocql.NewCluster()
		for _, host := range s.Hosts {
			config.Hosts = append(config.Hosts, string(host))
		}
		config.Consistency, config.Timeout = gocql.ParseConsistency(s.Consistency), s.Timeout
		config.ReconnectInterval, config.SocketKeepalive, config.DefaultIdempotence = 2*time.Second, 15*time.Second, true
		config.Logger = gocql.NewLogger(gocql.LogLevelNone)
		fallback := gocql.RoundRobinHostPolicy()
		if s.Datacenter != "" {
			fallback, config.HostFilter = gocql.DCAwareRoundRobinPolicy(s.Datacenter), gocql.DataCenterHostFilter(s.Datacenter)
		}
		config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(fallback, gocql.ShuffleReplicas())
		if s.Username != "" {
			config.Authenticator = gocql.PasswordAuthenticator{Username: s.Username, Password: s.Password.Reveal()}
		}
		if tlsConfig != nil {
			config.SslOpts = &gocql.SslOptions{Config: tlsConfig}
		}
		if s.Compression == "lz4" {
			config.Compressor = lz4.LZ4Compressor{}
		}
		return config
	}
}
