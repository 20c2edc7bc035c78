package engine

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFaultIsLoggedOnceForEachCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		h := &Health{log: slog.New(slog.NewTextHandler(&log, nil))}
		for port := range 100 {
			h.Trouble(fmt.Errorf("reset on port %d", port))
			time.Sleep(time.Second)
		}
		h.Trouble(errors.New("wrong token"))
		time.Sleep(newCausePeriod)
		h.Trouble(errors.New("wrong index"))
		h.Recover()
		h.Trouble(errors.New("flapping"))
		h.Recover()
		for range 2 {
			h.Forget()
			h.Trouble(errors.New("still down"))
		}
		for text, want := range map[string]int{"reset on": 1, "wrong token": 1, "wrong index": 1, "recovered": 1, "flapping": 0, "still down": 2} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%q is there %d times, want %d:\n%s", text, got, want, &log)
			}
		}
	})
}
