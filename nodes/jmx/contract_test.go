package jmx_test

import (
	"fmt"
	"testing"

	"github.com/dataflow/dataflow/e2e/contract"
	"github.com/dataflow/dataflow/e2e/pipetest"
	"github.com/dataflow/dataflow/nodes/jmx"
)

func TestContract(t *testing.T) {
	contract.Source{Type: "jmx", Nodes: jmx.Nodes, Feed: func(t *testing.T, _ *pipetest.Rig) contract.Feed {
		return contract.Feed{Settings: fmt.Sprintf(`url: "%s", %s interval: 5ms, beans: "same:type=Empty"`, startJVM(t).Addr(), login)}
	}}.Run(t)
}
