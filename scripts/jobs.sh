# shellcheck shell=bash
# Background jobs for the test scripts. Sourced; takes over the EXIT trap.
#
# The tests spend much of their time waiting. Work that has no deadline fills those gaps, in the
# scheduling class that yields at once to any other. Each job is a session, and ends as a whole.

job_logs=$(mktemp -d)
declare -A job_groups=()

end_jobs() {
    local group
    for group in "${job_groups[@]}"; do kill -- "-$group" 2>/dev/null || true; done
    rm -rf "$job_logs"
}
trap end_jobs EXIT

# start NAME COMMAND...
start() {
    # Where Linux groups by session, the class counts only within one, and the rig makes many.
    local yield='{ echo 19 >/proc/self/autogroup; } 2>/dev/null; exec chrt --idle 0 "$@"'
    setsid sh -c "$yield" - "${@:2}" </dev/null >"$job_logs/$1" 2>&1 &
    job_groups[$1]=$!
}

is_started() {
    [[ -v job_groups[$1] ]]
}

# finish NAME: waits for the job, prints its output and returns its status.
finish() {
    local status=0
    wait "${job_groups[$1]}" || status=$?
    unset "job_groups[$1]"
    cat "$job_logs/$1"
    return "$status"
}
