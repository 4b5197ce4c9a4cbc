package event

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"
)

// To passes each Event to all of sinks.
func To(sinks ...Sink) Sink {
	return func(e Event) {
		for _, sink := range sinks {
			sink(e)
		}
	}
}

// Log writes Events as structured log lines.
func Log(log *slog.Logger) Sink {
	return func(e Event) {
		level := slog.LevelInfo
		if e.Warning {
			level = slog.LevelWarn
		}
		attrs := []slog.Attr{slog.String("reason", string(e.Reason))}
		for _, a := range [][2]string{{"cloud", e.Cloud}, {"group", e.Group}, {"hook", e.Hook}, {"namespace", e.Object.Namespace}, {"object", e.Object.Name}} {
			if a[1] != "" {
				attrs = append(attrs, slog.String(a[0], a[1]))
			}
		}
		log.LogAttrs(context.Background(), level, e.Message, attrs...)
	}
}

// Quiet drops a warning that was already given within the window. Warnings
// describe states, which every pass finds again; other Events describe acts,
// and all pass.
func Quiet(window time.Duration, next Sink) Sink {
	var (
		mu     sync.Mutex
		given  = map[Event]time.Time{}
		pruned time.Time
	)
	repeated := func(e Event) bool {
		mu.Lock()
		defer mu.Unlock()
		now := time.Now()
		if now.Sub(pruned) > window {
			maps.DeleteFunc(given, func(_ Event, at time.Time) bool { return now.Sub(at) >= window })
			pruned = now
		}
		if at, ok := given[e]; ok && now.Sub(at) < window {
			return true
		}
		given[e] = now
		return false
	}
	return func(e Event) {
		if !e.Warning || !repeated(e) {
			next(e)
		}
	}
}
