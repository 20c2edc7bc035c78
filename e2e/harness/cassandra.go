package harness

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// CassandraVersion is the release of Apache Cassandra that the tests run.
const CassandraVersion = "5.0.9"

// Cassandra is a cluster of one node.
type Cassandra struct {
	Address string
	// Process is nil for a server from the environment.
	Process *Process

	dir string
}

// SharedCassandra is the server at $DATAFLOW_E2E_CASSANDRA, or else one that all
// tests share. Use Unique names on it.
var SharedCassandra = Shared(func(t testing.TB) *Cassandra {
	if address := os.Getenv("DATAFLOW_E2E_CASSANDRA"); address != "" {
		return &Cassandra{Address: address}
	}
	return StartCassandra(t)
})

// A write is acknowledged only once it is in the commit log. Under the default,
// `periodic`, a lone node that is killed may itself lose what it has acknowledged.
const cassandraConfig = `cluster_name: e2e
num_tokens: 1
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
listen_address: 127.0.0.1
rpc_address: 127.0.0.1
native_transport_port: %s
storage_port: %s
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{seeds: "127.0.0.1:%[2]s"}]
commitlog_sync: batch
auto_snapshot: false
key_cache_size: 0MiB
counter_cache_size: 0MiB
file_cache_size: 16MiB
read_request_timeout: 60s
range_request_timeout: 60s
write_request_timeout: 60s
request_timeout: 60s
`

const cassandraLogging = `<configuration>
<appender name="err" class="ch.qos.logback.core.ConsoleAppender"><target>System.err</target><encoder><pattern>%level %msg%n</pattern></encoder></appender>
<root level="WARN"><appender-ref ref="err"/></root>
</configuration>`

// StartCassandra starts a server of a test's own.
func StartCassandra(t testing.TB) *Cassandra {
	t.Helper()
	c := &Cassandra{Address: FreeAddress(t), dir: t.TempDir()}
	_, port, _ := net.SplitHostPort(c.Address)
	_, storagePort, _ := net.SplitHostPort(FreeAddress(t))
	WriteFile(t, c.dir, "cassandra.yaml", fmt.Sprintf(cassandraConfig, port, storagePort))
	WriteFile(t, c.dir, "logback.xml", cassandraLogging)
	c.Start(t)
	return c
}

// Start starts a server again after Process.Kill, with its data, and with further
// lines in its configuration.
func (c *Cassandra) Start(t testing.TB, settings ...string) {
	t.Helper()
	base, err := os.ReadFile(filepath.Join(c.dir, "cassandra.yaml"))
	Must(t, err)
	config := WriteFile(t, c.dir, "current.yaml", string(base)+strings.Join(settings, "\n"))
	classpath := Classpath(t, "org.apache.cassandra:cassandra-all:"+CassandraVersion)
	jars := filepath.SplitList(classpath)
	args := []string{
		"-javaagent:" + jars[slices.IndexFunc(jars, func(jar string) bool { return strings.HasPrefix(filepath.Base(jar), "jamm-") })],
		"-Dcassandra.config=file://" + config, "-Dcassandra.storagedir=" + c.dir, "-Dlogback.configurationFile=" + filepath.Join(c.dir, "logback.xml"),
		"-Dcassandra-foreground=yes", "-Dcassandra.skip_wait_for_gossip_to_settle=0", "-Dcassandra.ring_delay_ms=0",
		"-Dcassandra.superuser_setup_delay_ms=0", "-Dcassandra.auth_bcrypt_gensalt_log2_rounds=4", "-Djdk.attach.allowAttachSelf=true",
	}
	for name := range strings.FieldsSeq(`java.base/java.io java.base/java.lang java.base/java.lang.module java.base/java.lang.reflect java.base/java.math
		java.base/java.net java.base/java.nio java.base/java.util java.base/java.util.concurrent java.base/java.util.concurrent.atomic
		java.base/jdk.internal.loader java.base/jdk.internal.math java.base/jdk.internal.misc java.base/jdk.internal.module java.base/jdk.internal.ref
		java.base/jdk.internal.reflect java.base/jdk.internal.util.jar java.base/sun.nio.ch java.management/com.sun.jmx.remote.security
		java.management.rmi/com.sun.jmx.remote.internal.rmi java.rmi/sun.rmi.registry java.rmi/sun.rmi.server java.sql/java.sql
		jdk.management/com.sun.management.internal jdk.unsupported/sun.misc`) {
		args = append(args, "--add-opens="+name+"=ALL-UNNAMED")
	}
	// Cassandra 5.0 installs a security manager, which Java 24 removed.
	jvms, _ := filepath.Glob(cmp.Or(os.Getenv("JAVA_HOME_17_X64"), "/usr/lib/jvm/java-17-openjdk-*") + "/bin/java")
	if len(jvms) == 0 {
		t.Fatal("Cassandra needs Java 17: install openjdk-17-jre-headless, or set JAVA_HOME_17_X64")
	}
	c.Process = Start(t, exec.Command(jvms[0], Java(classpath, append(args, "org.apache.cassandra.service.CassandraDaemon")...).Args[1:]...))
	c.Process.AwaitPort(t, c.Address)
}

// Session connects, and is closed when the test ends.
func (c *Cassandra) Session(t testing.TB, options ...func(*gocql.ClusterConfig)) (session *gocql.Session) {
	t.Helper()
	Eventually(t, "Cassandra to take a session", func() bool {
		config := gocql.NewCluster(c.Address)
		config.Timeout, config.Consistency = time.Minute, gocql.One
		for _, option := range options {
			option(config)
		}
		var err error
		session, err = config.CreateSession()
		return err == nil
	})
	t.Cleanup(session.Close)
	return session
}

// The second is what the server says while it is creating the table.
var noTableYet = regexp.MustCompile("does not exist|Unknown CF")

// CQL runs one statement, and returns the first column of its rows, which must be
// text, as that of SELECT JSON is. A table that does not exist has no rows.
func CQL(t testing.TB, session *gocql.Session, statement string) (rows []string) {
	t.Helper()
	iter := session.Query(statement).Iter()
	for row := ""; iter.Scan(&row); {
		rows = append(rows, row)
	}
	if err := iter.Close(); err != nil && (!strings.HasPrefix(statement, "SELECT") || !noTableYet.MatchString(err.Error())) {
		t.Fatalf("%s: %v", statement, err)
	}
	return rows
}
