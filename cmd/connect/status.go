package connect

// stateInfo is the state of a connector or a task, as Kafka Connect spells it.
type stateInfo struct {
	State    state  `json:"state"`
	WorkerID string `json:"worker_id"`
	Trace    string `json:"trace,omitempty"`
	Version  string `json:"version"`
}

type taskStatus struct {
	ID int `json:"id"`
	stateInfo
}

type connectorStatus struct {
	Name      string       `json:"name"`
	Connector stateInfo    `json:"connector"`
	Tasks     []taskStatus `json:"tasks"`
	Type      string       `json:"type"`
}

// census is what a worker knows of the cluster at one moment.
type census struct {
	self, version string
	members       []string
	// absent is why there are no members.
	absent  error
	reports map[string]report
}

func (w *worker) census(version string) *census {
	c := &census{self: w.member, version: version, reports: w.store.allReports()}
	c.members, c.absent = w.members()
	if own := w.own.Load(); own != nil {
		c.reports[w.member] = *own
	}
	return c
}

// status gives each task the condition that its worker has reported. Only a live
// worker's word about the present revision counts.
func (c *census) status(name string, of *connector) connectorStatus {
	status := connectorStatus{Name: name, Type: of.kind(), Tasks: []taskStatus{}}
	hosts := place(name, of.tasks(), c.members)
	for id := range of.tasks() {
		task, broken := stateInfo{State: unassigned, WorkerID: workerIDOf(c.self), Version: c.version}, false
		if c.absent != nil {
			task.Trace = "this worker is not in its cluster: " + c.absent.Error()
		} else {
			task.WorkerID = workerIDOf(hosts[id])
			if seen, ok := c.reports[hosts[id]][name]; ok && seen.Revision == of.revision {
				task.State, task.Trace, broken = seen.State, seen.Trace, seen.Broken
			}
		}
		// As in Kafka Connect, trouble in moving records is the tasks' and not the connector's.
		if id == 0 {
			if status.Connector = task; task.State == failed && !broken {
				status.Connector.State, status.Connector.Trace = running, ""
			}
		}
		if of.Target != stopped {
			status.Tasks = append(status.Tasks, taskStatus{id, task})
		}
	}
	return status
}
