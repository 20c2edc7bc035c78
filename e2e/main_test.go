//go:build e2e

// Package e2e runs the built binary against real servers.
package e2e

import (
	"testing"

	"github.com/dataflow/dataflow/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
