# shellcheck shell=bash
# Pid files and cgroups.

# A pid file holds the pid and its start time, so a reused pid is never signalled.
start_time() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" {print $20}'; }
save_pid() { echo "$2 $(start_time "$2")" >"$1"; }

# live_pid FILE: print the recorded pid, or fail if that process is gone.
live_pid() {
  local pid started
  [[ -s $1 ]] && read -r pid started <"$1" || return 1
  [[ -n $started && $(start_time "$pid") == "$started" ]] && echo "$pid"
}
is_gone() { ! live_pid "$1"; }

stop_pid() {
  local pid
  if pid=$(live_pid "$1"); then
    kill -KILL "$pid" 2>/dev/null || true
    wait_for 30 "process $pid to end" is_gone "$1"
  fi
  rm -f "$1"
}

# Print "FSTYPE MOUNTPOINT CONTROLLERS CGROUP" for each mounted hierarchy, where
# CGROUP is the caller's own. Nodes nest below it, so its limits still hold.
own_cgroups() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    awk -v c="$controllers" -v p="${path%/}" '
      c == "" && $3 == "cgroup2" { print $3, $2, "rw", $2 p; exit }
      c != "" && $3 == "cgroup" && index("," $4 ",", "," c ",") { print $3, $2, c, $2 p; exit }' /proc/mounts
  done </proc/self/cgroup
}

make_cgroups() {
  local node=$1 type point controllers parent file
  own_cgroups | while read -r type point controllers parent; do
    echo "$type $point $controllers $parent/$TAG-$node" >>"$RUN/$node/cgroups"
    mkdir "$parent/$TAG-$node"
    # By default a whole node would weigh as much as one process, and starve on a busy machine.
    [[ ,$controllers, != *,cpu,* ]] || echo 5120 >"$parent/$TAG-$node/cpu.shares"
    if [[ $controllers == *cpuset* ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$parent/$TAG-$node/$file"; done
    fi
  done
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }
