# shellcheck shell=bash
# Starting, awaiting and stopping. A process is recorded with its start time, so
# that a reused pid is never signalled.

started_at() { cut -d' ' -f22 "/proc/$1/stat" 2>/dev/null; }

# pid_of NAME prints the pid of a service, and fails unless it is running.
pid_of() {
  local pid born
  [ -f "$RUN/$1.pid" ] && read -r pid born <"$RUN/$1.pid" &&
    [ "$(started_at "$pid")" = "$born" ] && echo "$pid"
}

# spawn NAME COMMAND... starts a process group, unless NAME is running.
spawn() {
  local name=$1
  shift
  pid_of "$name" >/dev/null && return
  setsid "$@" >>"$LOGS/$name.log" 2>&1 </dev/null &
  echo "$! $(started_at $!)" >"$RUN/$name.pid"
}

inside() { "$LAB/in.sh" "$@"; }

# start NAME COMMAND... is spawn, inside the namespace.
start() { spawn "$1" "$LAB/in.sh" "${@:2}"; }

# await NAME COMMAND... repeats the command until it works, for as long as the
# service runs and at most five minutes.
await() {
  local name=$1 deadline=$((SECONDS + 300))
  shift
  until "$@" >/dev/null 2>&1; do
    if ! pid_of "$name" >/dev/null || ((SECONDS > deadline)); then
      tail -20 "$LOGS/$name.log" >&2
      die "$name did not come up"
    fi
    sleep 0.5
  done
}

await_port() { await "$1" inside bash -c "exec 3<>/dev/tcp/127.0.0.1/$2"; }

# once NAME COMMAND... runs a step unless an earlier start has finished it.
once() {
  local name=$1
  shift
  [ -e "$STATE/done/$name" ] && return
  if ! "$@" >"$LOGS/once-$name.log" 2>&1; then
    tail -20 "$LOGS/once-$name.log" >&2
    die "step $name failed"
  fi
  touch "$STATE/done/$name"
  say "$name"
}

# stop NAME... gives the services ten seconds to end.
stop() {
  local name pid groups=() deadline=$((SECONDS + 10))
  for name; do
    pid=$(pid_of "$name") && groups+=("$pid") && kill -TERM -- "-$pid"
    rm -f "$RUN/$name.pid"
  done
  for pid in "${groups[@]}"; do
    while kill -0 -- "-$pid" 2>/dev/null; do
      ((SECONDS < deadline)) || { kill -KILL -- "-$pid" && break; }
      sleep 0.25
    done
  done
}

start_namespace() {
  spawn ns unshare --net --uts sh -c 'hostname localhost && ip link set lo up && exec sleep infinity'
  await ns grep -qx sleep "/proc/$(pid_of ns)/comm"
  [ -z "$(inside ip -o addr | awk '$2 != "lo"')" ] || die "the namespace has more than loopback"
}
