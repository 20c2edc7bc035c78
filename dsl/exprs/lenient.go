package exprs

import "github.com/dataflow/dataflow/engine/event"

// These functions read settings that come in events, where a value that is empty
// or of the wrong type should fall back, through ??, just as a missing one does.

func textOrNil(_ *event.Arena, value, _, _ event.Value) (event.Value, error) {
	if value.Type != event.String || len(value.Bytes()) == 0 {
		return event.Value{}, nil
	}
	return value, nil
}

func listOrNil(_ *event.Arena, value, _, _ event.Value) (event.Value, error) {
	if value.Type != event.List || event.TrimJSON(value.Bytes()[1:])[0] == ']' {
		return event.Value{}, nil
	}
	return value, nil
}

// countOrNil gives the whole part of a number from 1 to 2^53.
func countOrNil(_ *event.Arena, value, _, _ event.Value) (event.Value, error) {
	if n := value.Float(); value.IsNumber() && n >= 1 && n <= 1<<53 {
		return event.IntValue(int64(n)), nil
	}
	return event.Value{}, nil
}
