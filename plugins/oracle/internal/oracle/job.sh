# A resource principal's variable holds either a value or the path of one.
oracle_read() {
  case $1 in
  /*) cat "$1" ;;
  *) printf '%s' "$1" ;;
  esac
}

# Takes a method, a URL and curl's options. Neither key nor token is on a command line.
# A call that stalls must fail, or the job would never get to delete its instance.
oracle_call() {
  oracle_method=$1 oracle_url=$2 oracle_place=${2#*://}
  shift 2
  oracle_date=$(LC_ALL=C date -u '+%a, %d %b %Y %H:%M:%S GMT')
  oracle_signature=$(
    printf 'date: %s\n(request-target): %s /%s\nhost: %s' "$oracle_date" "$oracle_method" "${oracle_place#*/}" "${oracle_place%%/*}" |
      openssl dgst -sha256 -sign /dev/fd/3 3<<KEY | openssl base64 -A
$(oracle_read "$OCI_RESOURCE_PRINCIPAL_PRIVATE_PEM")
KEY
  )
  printf 'date: %s\nauthorization: Signature version="1",headers="date (request-target) host",keyId="ST$%s",algorithm="rsa-sha256",signature="%s"\n' \
    "$oracle_date" "$(oracle_read "$OCI_RESOURCE_PRINCIPAL_RPST")" "$oracle_signature" |
    curl --silent --show-error --fail --connect-timeout 30 --speed-time 120 --header @- "$@" "$oracle_url"
}

# A new policy takes minutes to spread, and until then the bucket looks empty.
oracle_download() {
  for oracle_pause in 1 2 4 8 15 30 60 60 60 60 60 60 60 60 60; do
    oracle_call get "$TERRACE_ORACLE_OBJECTS/$1" --output "$2" && return
    sleep "$oracle_pause"
  done
  echo "terrace: the job cannot read $1; check its network and the policy of its dynamic group" >&2
  return 1
}

# The token's claims are the only place where a container finds its instance.
oracle_instance() {
  oracle_claims=$(oracle_read "$OCI_RESOURCE_PRINCIPAL_RPST" | sed 's/^[^.]*\.//; s/\..*//; y|-_|+/|')
  while [ $((${#oracle_claims} % 4)) -ne 0 ]; do oracle_claims="$oracle_claims="; done
  printf '%s\n' "$oracle_claims" | openssl base64 -d -A | sed -n 's/.*"\(ocid1\.computecontainerinstance\.[^"]*\)".*/\1/p'
}

# The service refuses while it still counts the instance as being created, and
# once a host has begun to delete it.
oracle_delete() {
  oracle_self=$TERRACE_ORACLE_INSTANCES/$(oracle_instance)
  for oracle_pause in 1 2 4 8 15 30; do
    oracle_call delete "$oracle_self" --request DELETE && return
    case $(oracle_call get "$oracle_self") in *'"DELETING"'*) return ;; esac
    sleep "$oracle_pause"
  done
  return 1
}

# Takes the curl options that name the content.
oracle_store_log() {
  for oracle_pause in 1 2 4 8 15; do
    oracle_call put "$TERRACE_ORACLE_OBJECTS/$TERRACE_ORACLE_LOG" --header 'content-type: text/plain' "$@" && return
    sleep "$oracle_pause"
  done
  return 1
}

# No host may be left to delete the instance. Its log goes with it, so that is
# put in the bucket first.
oracle_finish() {
  oracle_status=$?
  trap '' USR1
  oracle_end="terrace: the job ended with status $oracle_status"
  if [ -n "$oracle_log" ]; then
    echo "$oracle_end"
    set -- --upload-file "$oracle_log"
  else
    set -- --request PUT --data-binary "terrace: the job's image has no folder for temporary files
$oracle_end
"
  fi
  # The service hands out no log of a container that has stopped, so without
  # one in the bucket the status has to tell. failure.go knows these two.
  if command -v curl && command -v openssl; then
    oracle_store_log "$@" || [ "$oracle_status" -eq 0 ] || oracle_status=122
    oracle_delete && exit "$oracle_status"
  else
    oracle_status=121
  fi >/dev/null 2>&1
  # The instance stays, and the service's copy of the log may lack the last lines.
  if [ -n "$oracle_log" ]; then
    kill "$oracle_tail"
    tail -n 20 "$oracle_log" >&9
  fi
  echo "terrace: the job could not delete its own container instance" >&9
  exit "$oracle_status"
}

exec 9>&1
trap oracle_finish EXIT
oracle_log=$(mktemp) || exit 1
tail -n +1 -f "$oracle_log" &
oracle_tail=$!
exec >>"$oracle_log" 2>&1

# The service has no time limit. This shell is the container's first process, so all end with it.
trap 'echo "terrace: the job is killed at its time limit of $TERRACE_ORACLE_SECONDS seconds" >&2; exit 124' USR1
TERRACE_ORACLE_BEGAN=$(date +%s)
export TERRACE_ORACLE_BEGAN
(sleep "$TERRACE_ORACLE_SECONDS" && kill -s USR1 $$) &

