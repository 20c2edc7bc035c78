package jmx_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dataflow/dataflow/nodes/jmx/javaser"
)

var record = flag.String("record", "", "record the replies of the JVM at this address; see testdata/README.md")

const recordingFile = "testdata/replies.gob.gz"

// recording holds a real JVM's replies, by the exact bytes of the call. An empty
// reply is one that never came.
var recording = struct {
	sync.Mutex
	replies map[string][]byte
}{replies: map[string][]byte{}}

func TestMain(m *testing.M) {
	flag.Parse()
	before, after := loadRecording, func() error { return nil }
	if *record != "" {
		before, after = after, saveRecording
	}
	if err := before(); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := after(); err != nil {
		log.Fatal(err)
	}
}

func loadRecording() error {
	packed, err := os.ReadFile(recordingFile)
	if err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return gob.NewDecoder(unpacked).Decode(&recording.replies)
}

func saveRecording() error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	return errors.Join(gob.NewEncoder(w).Encode(recording.replies), w.Close(), os.WriteFile(recordingFile, packed.Bytes(), 0o600))
}

// recorded returns the JVM's reply to a call. While recording, it asks on a socket
// of its own, whose end marks the end of the reply.
func recorded(call []byte) ([]byte, error) {
	recording.Lock()
	defer recording.Unlock()
	if reply, ok := recording.replies[string(call)]; ok {
		return bytes.Clone(reply), nil
	} else if *record == "" {
		return nil, errors.New("the JVM was never asked this; see testdata/README.md")
	}
	conn, err := net.Dial("tcp", *record)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, _ = conn.Write(slices.Concat([]byte("JRMI\x00\x02\x4B\x00\x00\x00\x00\x00\x00"), call))
	_ = conn.(*net.TCPConn).CloseWrite()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	reply, _ := io.ReadAll(conn)
	recording.replies[string(call)] = reply[len(greeting):]
	return bytes.Clone(reply[len(greeting):]), nil
}

const (
	endpoint = "\x00\x09127.0.0.1"
	greeting = "\x4E" + endpoint + "\x00\x00\x00\x00"
	// objectAt is the place of the ObjID in a call.
	objectAt = 7
)

var methods = map[int64]struct {
	name      string
	arguments int
}{
	4905912898345647071: {"lookup", 1}, -1089742558549201240: {"newClient", 1}, 9152567528369059802: {"queryNames", 3},
	-7404813916326233354: {"getMBeanInfo", 2}, -1089783104982388203: {"getAttribute", 3}, 6285293806596348999: {"getAttributes", 3},
	-4742752445160157748: {"close", 0},
}

// jvm speaks JRMP, and answers from the recording.
type jvm struct {
	net.Listener
	t *testing.T

	mu sync.Mutex
	// calls counts the calls of each method.
	calls map[string]int
	// run tells one run of the JVM from another.
	run           byte
	down, expired bool
	// before is called, with the lock held, before a call is answered.
	before func(method string)
}

func startJVM(t *testing.T) *jvm {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	j := &jvm{Listener: listener, t: t, calls: map[string]int{}, before: func(string) {}}
	go func() {
		for conn, err := j.Accept(); err == nil; conn, err = j.Accept() {
			go j.serve(conn)
		}
	}()
	return j
}

func (j *jvm) change(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
}

func (j *jvm) called(method string) (n int) {
	j.change(func() { n = j.calls[method] })
	return n
}

func (j *jvm) serve(conn net.Conn) {
	defer conn.Close()
	var received bytes.Buffer
	in := bufio.NewReader(io.TeeReader(conn, &received))
	_, _ = in.Discard(len("JRMI\x00\x02\x4B"))
	_, _ = io.WriteString(conn, greeting)
	_, _ = in.Discard(6)
	received.Next(received.Len() - in.Buffered())
	for {
		header, _, err := readMessage(in, func(header string) int {
			return methods[int64(binary.BigEndian.Uint64([]byte(header[26:])))].arguments
		})
		if err != nil {
			return
		}
		method := methods[int64(binary.BigEndian.Uint64([]byte(header[26:])))].name
		reply, up := j.answer(method, received.Next(received.Len()-in.Buffered()))
		if !up {
			return
		} else if len(reply) == 0 {
			_, _ = io.Copy(io.Discard, in)
		}
		_, _ = conn.Write(reply)
		// A JVM hangs up after a reply that it could not finish.
		_, _, err = readReply(reply)
		if _, malformed := errors.AsType[javaser.FormatError](err); err != nil && !malformed {
			return
		}
	}
}

func (j *jvm) answer(method string, call []byte) (reply []byte, up bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.calls[method]++
	j.before(method)
	switch {
	case j.down:
		return nil, false
	case method == "":
		j.t.Errorf("a call that may not only read: %q", call)
	case method == "close": // which would end the session that is being recorded
		return javaser.AppendBlock(javaser.AppendHeader([]byte{0x51}), []byte("\x01 fourteen more")), true
	case method == "newClient":
		call[objectAt] ^= j.run
		j.expired = false
	case method != "lookup" && j.expired:
		call = slices.Concat(call[:objectAt], bytes.Repeat([]byte{1}, 34))
	}
	reply, err := recorded(call)
	if err != nil {
		j.t.Errorf("%s %q: %v", method, call, err)
		return nil, false
	}
	// A stub gets this server's port, and a host at which it does not listen.
	if at := bytes.Index(reply, []byte(endpoint)); at >= 0 {
		port := reply[at+len(endpoint):]
		reply[at+len(endpoint)-1] = '2'
		binary.BigEndian.PutUint32(port, uint32(j.Addr().(*net.TCPAddr).Port))
		if method == "lookup" {
			port[4] ^= j.run
		}
	}
	return reply, true
}

// readMessage reads a call or return, and gives its header and last value.
func readMessage(in *bufio.Reader, values func(header string) int) (header string, last *javaser.Value, err error) {
	_, _ = in.ReadByte()
	r := javaser.NewReader(in)
	_ = r.Begin() // Read repeats the error
	block, err := r.Read()
	for i := 0; err == nil && i < values(block.Text()); i++ {
		last, err = r.Read()
	}
	return block.Text(), last, err
}

func readReply(reply []byte) (header string, value *javaser.Value, err error) {
	return readMessage(bufio.NewReader(bytes.NewReader(reply)), func(string) int { return 1 })
}
