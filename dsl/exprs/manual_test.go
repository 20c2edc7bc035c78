package exprs

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/expr-lang/expr/builtin"
)

func TestTheManualListsEveryFunctionOfOurOwn(t *testing.T) {
	manual, err := os.ReadFile("../../docs/language.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range FunctionNames() {
		if !slices.Contains(builtin.Names, name) && !strings.Contains(string(manual), "`"+name+"(") {
			t.Errorf("docs/language.md does not describe %s", name)
		}
	}
}
