package logs2kafka

import (
	"os"
	"path/filepath"
	"testing"
)

// Whatever a file holds, it is refused or the command line wins over it.
func FuzzFile(f *testing.F) {
	f.Add("export TOPIC_PREFIX='a'\r\n# b\nLOGS2KAFKA_DEBUG=1")
	f.Add("TOPIC=a exec /logs2kafka -topic-prefix=b \\\n --default-topic c logs2kafka")
	path := filepath.Join(f.TempDir(), "file")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		o, err := readOptions([]string{"--topic-prefix", "mine", path}, nil)
		if err == nil && o.topicPrefix != "mine" {
			t.Errorf("the prefix is %q", o.topicPrefix)
		}
	})
}
