package connect

import (
	"encoding/json"
	"fmt"
)

// recordVersion is the layout of the records that this build reads and writes.
const recordVersion = 1

// A record's key is one of these, then a connector's or a member's name.
const (
	connectorKey = "dataflow/connector/"
	reportKey    = "dataflow/worker/"
)

// state is what a connector is told to do, or is seen doing.
type state string

const (
	running    state = "RUNNING"
	paused     state = "PAUSED"
	stopped    state = "STOPPED"
	failed     state = "FAILED"
	restarting state = "RESTARTING"
	unassigned state = "UNASSIGNED"
)

// connector is what has been asked of one connector. It is never changed in place.
type connector struct {
	Config map[string]string `json:"config"`
	Target state             `json:"target"`
	// Restarts is raised to make the workers build the connector afresh.
	Restarts int `json:"restarts,omitempty"`

	// revision is the offset of its record.
	revision int64
	// unreadable is set in place of the settings if this build cannot read them.
	unreadable error
}

// connectorRecord replaces a connector, or deletes it if Connector is nil.
type connectorRecord struct {
	Version int `json:"version"`
	// Seen is the offset up to which the writer had read. The record is void if it
	// was written in ignorance of another change to the connector.
	Seen      int64      `json:"seen"`
	Connector *connector `json:"connector"`
}

// condition is how a connector is doing on one worker.
type condition struct {
	Revision int64 `json:"revision"`
	State    state `json:"state"`
	// Broken means that the connector could not be started at all.
	Broken bool   `json:"broken,omitempty"`
	Trace  string `json:"trace,omitempty"`
}

// report holds the conditions of the connectors that a worker has been given.
type report map[string]condition

type reportRecord struct {
	Version    int    `json:"version"`
	Connectors report `json:"connectors"`
}

// decodeRecord looks at the version first, since another may mean other things by
// the same fields.
func decodeRecord[T connectorRecord | reportRecord](value []byte) (record T, err error) {
	var head struct{ Version int }
	if err := json.Unmarshal(value, &head); err != nil {
		return record, fmt.Errorf("its stored record is damaged: %w", err)
	} else if head.Version != recordVersion {
		return record, fmt.Errorf("its stored record has version %d, and this worker reads only version %d", head.Version, recordVersion)
	}
	if err := json.Unmarshal(value, &record); err != nil {
		return record, fmt.Errorf("its stored record is damaged: %w", err)
	}
	return record, nil
}

func encodeRecord[T connectorRecord | reportRecord](record T) []byte {
	value, _ := json.Marshal(record) // strings and numbers cannot fail
	return value
}
