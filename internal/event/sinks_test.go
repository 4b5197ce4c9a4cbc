package event

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestQuietDropsOnlyRepeatedWarnings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		told := map[string]int{}
		sink := Quiet(time.Hour, func(e Event) { told[e.Message]++ })
		for range 90 {
			sink(Event{Warning: true, Message: "state"})
			sink(Event{Message: "act"})
			time.Sleep(time.Minute)
		}
		if told["state"] != 2 || told["act"] != 90 {
			t.Errorf("told %v", told)
		}
	})
}
