# shellcheck shell=bash
# bash pingpong_test.sh [LAUNCHER]... PINGPONG: runs both ends on this host, and fails if one does.
set -euo pipefail

# The server's first line ends with the port that it was given.
timeout 120 "$@" server 127.0.0.1 0 | {
    read -r _ _ _ _ port
    timeout 120 "$@" client 127.0.0.1 "${port%$'\r'}" 200
    cat
}
