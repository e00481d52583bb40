#!/usr/bin/env bash
# Runs a command beside a throwaway PostgreSQL on loopback, whose address is in DATABASE_URL.
#   examples/postgres.sh COMMAND [ARGUMENT...]
set -euo pipefail

fail() { echo "postgres.sh: $*" >&2; exit 2; }
(($#)) || fail "give a command to run"
initdb=$(command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -1)
[[ -x $initdb ]] || fail "PostgreSQL is not installed; on Debian, run: apt-get install postgresql"
folder=$(mktemp -d)

# PostgreSQL refuses to run as root, so root lends it the account that its package made.
as_owner() (
  cd "$folder"
  if ((EUID == 0)); then runuser -u postgres -- "$@"; else "$@"; fi
)
control() { as_owner "$(dirname "$initdb")/pg_ctl" --pgdata data --silent --wait "$@"; }
# shellcheck disable=SC2317,SC2329 # the trap calls it
stop() {
  [[ ! -e $folder/data/postmaster.pid ]] || control stop --mode immediate
  rm -rf "$folder"
}
trap stop EXIT

password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "$password" >"$folder/password"
((EUID != 0)) || chown -R postgres "$folder"
as_owner "$initdb" --pgdata data --username postgres --pwfile password --auth md5 \
  --encoding UTF8 --no-locale --no-sync >/dev/null

# A random port may be taken, so a few are tried.
for _ in 1 2 3 4 5; do
  port=$((20000 + RANDOM % 10000))
  if control start --log log --options "-h 127.0.0.1 -p $port -k '' -F -c deadlock_timeout=50ms"; then
    DATABASE_URL="postgresql://postgres:$password@127.0.0.1:$port/postgres?sslmode=disable&gssencmode=disable" "$@"
    exit
  fi
done
cat "$folder/log" >&2
fail "PostgreSQL did not start"
