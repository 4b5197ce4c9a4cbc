//go:build e2e

package e2e

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/test/stage"
)

func TestSIGKILLAtEachWriteLosesAndRepeatsNothing(t *testing.T) {
	onEachCloud(t, func(t *testing.T, cloud string) { onEachStore(t, cloud, nil, (*killer).shrinkAndGrow) })
}

func TestSIGKILLInAFailedDeletionStillRestoresTheBackend(t *testing.T) {
	t.Parallel()
	onEachStore(t, "hetzner", nil, (*killer).failToDelete)
}

func (k *killer) shrinkAndGrow() {
	victim := k.Members(workers)[1]
	k.through(func() error { return k.remove(k.server, victim) }, func() error { return k.HasSize(workers, 2) })
	k.awaitWorkers(k.server, 2)
	k.through(func() error { return k.increase(k.server, 2) }, func() error { return k.HasSize(workers, 4) })
	k.awaitWorkers(k.server, 4)
	k.awaitTidy()
	k.wantHistory(5, victim)
}

func (k *killer) failToDelete() {
	// A kill around the refusal itself leaves it in doubt for two minutes, so
	// that is left to the tests in simulated time.
	k.watchJournal = false
	additions := 0
	k.spared = func(r *http.Request) bool {
		// Each new process adds the target again until one hears the reply, so
		// killing at every repeat would never end.
		if strings.HasSuffix(r.URL.Path, "/add_target") {
			additions++
			return additions > 3
		}
		return r.Method == http.MethodDelete
	}
	victim := k.Members(workers)[1]
	k.Protect(victim.ID)
	k.through(func() error { return k.remove(k.server, victim) }, func() error {
		if !strings.Contains(k.journal(), `"end":"failed"`) {
			return errors.New("the deletion has not failed")
		}
		return nil
	})
	k.awaitWorkers(k.server, 3)
	k.awaitTidy()
	k.wantHistory(3)
}

// killer kills tidyscale at every write to the cloud, before it learns the
// outcome, and whenever it sees that the journal has changed.
type killer struct {
	*scene
	server *stage.Server
	// stateDir is empty if the journal is in ConfigMaps.
	stateDir     string
	watchJournal bool
	// releases, if there are any, take turns at each start.
	releases []string
	starts   int
}

func onEachStore(t *testing.T, cloud string, releases []string, test func(*killer)) {
	for _, store := range []string{"configmaps", "directory"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			k := &killer{scene: newScene(t, worlds[cloud](layout(threeWorkers))), watchJournal: true, releases: releases}
			if store == "directory" {
				k.stateDir = t.TempDir()
			}
			k.server = k.drive(k.start())
			test(k)
		})
	}
}

func (k *killer) start() *stage.Server {
	k.expireLease()
	if len(k.releases) > 0 {
		k.binary = k.releases[k.starts%len(k.releases)]
	}
	k.starts++
	if k.stateDir == "" {
		return k.serve()
	}
	return k.serve("--state-dir=" + k.stateDir)
}

// through makes a call, and kills until done is satisfied and all is tidy.
func (k *killer) through(call, done func() error) {
	k.interrupt(call, k.server.Kill)
	last, kills, atJournal := k.journal(), 0, 0
	stage.Await(k.t, func() error {
		if now := k.journal(); now != last && k.watchJournal && k.server.Alive() {
			k.server.Kill()
			atJournal++
		}
		if !k.server.Alive() {
			last, kills = k.journal(), kills+1
			started := make(chan struct{})
			var next *stage.Server
			k.atNextWrite(started, func() { next.Kill() })
			next = k.start()
			k.server = next
			close(started)
		}
		return errors.Join(k.refresh(k.server), done(), k.tidy())
	})
	k.t.Logf("killed %d times, %d of them for a write to the journal", kills, atJournal)
	// One more restart, with nothing lying in wait.
	k.server.Kill()
	k.Wire.Meddle(nil)
	k.server = k.drive(k.start())
}

// noProgress matches what each new process and each new attempt writes. Killing
// for that would let no request out on a slow machine.
var noProgress = regexp.MustCompile(`"(writer|nextTry)":"[^"]*"`)

// journal returns every record, less noProgress.
func (k *killer) journal() string {
	var all strings.Builder
	if k.stateDir == "" {
		for _, configMap := range k.records() {
			all.WriteString(configMap.Data["journal"])
		}
	} else {
		for _, path := range must(filepath.Glob(filepath.Join(k.stateDir, "[^.]*.journal")))(k.t) {
			all.Write(must(os.ReadFile(path))(k.t))
		}
	}
	return noProgress.ReplaceAllString(all.String(), "")
}
