package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Classpath resolves Maven artifacts, each GROUP:ARTIFACT:VERSION, with their
// dependencies. The answer is kept in the user's cache folder.
func Classpath(t testing.TB, artifacts ...string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Must(t, err)
	saved := filepath.Join(cache, "dataflow-e2e", fmt.Sprintf("%.8x.classpath", sha256.Sum256(fmt.Append(nil, artifacts))))
	missing := func(jar string) bool {
		_, err := os.Stat(jar)
		return err != nil
	}
	if known, err := os.ReadFile(saved); err == nil && len(known) > 0 && !slices.ContainsFunc(filepath.SplitList(string(known)), missing) {
		return string(known)
	}

	var dependencies strings.Builder
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		fmt.Fprintf(&dependencies, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>", parts[0], parts[1], parts[2])
	}
	dir := t.TempDir()
	pom := WriteFile(t, dir, "pom.xml", "<project><modelVersion>4.0.0</modelVersion><groupId>e2e</groupId><artifactId>e2e</artifactId>"+
		"<version>0</version><dependencies>"+dependencies.String()+"</dependencies></project>")
	Output(t, "mvn", "-B", "-q", "-f", pom, "dependency:build-classpath", "-Dmdep.outputFile="+filepath.Join(dir, "classpath"))
	classpath, err := os.ReadFile(filepath.Join(dir, "classpath"))
	Must(t, err)
	WriteFile(t, filepath.Dir(saved), filepath.Base(saved), string(classpath))
	return string(classpath)
}

// Java returns the command for a JVM that starts quickly and stays small. args
// holds JVM options, then a main class or a .java file, then its arguments.
func Java(classpath string, args ...string) *exec.Cmd {
	options := []string{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx768m", "-Djava.net.preferIPv4Stack=true", "-cp", classpath}
	return exec.Command("java", append(options, args...)...)
}

// RunJava runs Java to its end, and returns its standard output.
func RunJava(t testing.TB, classpath string, args ...string) string {
	t.Helper()
	return Output(t, "java", Java(classpath, args...).Args[1:]...)
}
