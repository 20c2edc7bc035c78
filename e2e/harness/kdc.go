package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Realm is the realm of every KDC.
const Realm = "DATAFLOW.TEST"

// KDC is an MIT Kerberos key distribution centre on loopback.
type KDC struct {
	// Config is the path of a krb5.conf for its clients and services, in Go or Java.
	Config string

	dir string
	mu  sync.Mutex
}

// SharedKDC returns the KDC that all tests use.
var SharedKDC = Shared(StartKDC)

// StartKDC starts a KDC with a new, empty database.
func StartKDC(t testing.TB) *KDC {
	t.Helper()
	k, address := &KDC{dir: t.TempDir()}, FreeAddress(t)
	k.Config = WriteFile(t, k.dir, "krb5.conf", fmt.Sprintf(`[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  %[1]s = {
    kdc = %[2]s
  }
`, Realm, address))
	WriteFile(t, k.dir, "kdc.conf", fmt.Sprintf(`[kdcdefaults]
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s
[realms]
  %[1]s = {
    database_name = %[3]s/principal
    key_stash_file = %[3]s/stash
    supported_enctypes = aes256-cts-hmac-sha1-96:normal aes128-cts-hmac-sha1-96:normal
    default_principal_flags = +preauth
  }
[logging]
  kdc = STDERR
`, Realm, address, k.dir))
	k.run(t, "kdb5_util", "create", "-s", "-P", Unique("master"))
	Start(t, k.command("krb5kdc", "-n")).AwaitPort(t, address)
	return k
}

// Keytab returns the path of a new keytab for a principal, such as "alice" or
// "kafka/localhost". It adds the principal if need be, and keeps its keys if not.
func (k *KDC) Keytab(t testing.TB, principal string) string {
	t.Helper()
	k.mu.Lock()
	defer k.mu.Unlock()
	path := filepath.Join(t.TempDir(), "keytab")
	// With -q, a query that fails, such as adding a principal twice, still exits with 0.
	k.run(t, "kadmin.local", "-p", "admin", "-q", "addprinc -randkey "+principal)
	k.run(t, "kadmin.local", "-p", "admin", "ktadd", "-norandkey", "-k", path, principal)
	return path
}

func (k *KDC) command(name string, args ...string) *exec.Cmd {
	// Debian keeps these programs in a folder that only root has on its path.
	if _, err := exec.LookPath(name); err != nil {
		name = filepath.Join("/usr/sbin", name)
	}
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+k.Config, "KRB5_KDC_PROFILE="+filepath.Join(k.dir, "kdc.conf"))
	return cmd
}

func (k *KDC) run(t testing.TB, name string, args ...string) {
	t.Helper()
	if out, err := k.command(name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s, from Debian's krb5-kdc and krb5-admin-server: %v\n%s", name, err, out)
	}
}
