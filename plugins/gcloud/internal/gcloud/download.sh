terrace_get() {
  if ! command -v curl >/dev/null; then
    gcloud storage cp --quiet "gs://$TERRACE_GCLOUD_BUCKET/$1" "$2"
    return
  fi
  terrace_token=$(curl -fsS --noproxy '*' -H 'Metadata-Flavor: Google' \
    "http://${GCE_METADATA_HOST:-metadata.google.internal}/computeMetadata/v1/instance/service-accounts/default/token" |
    sed -n 's/.*"access_token" *: *"\([^"]*\)".*/\1/p')
  terrace_api=$(printf '%s\n' "${TERRACE_GCLOUD_ENDPOINT:-https://storage.googleapis.com}" | sed 's/{service}/storage/')
  terrace_object=$(printf '%s' "$1" | od -An -v -tx1 | tr -d ' \n' | sed 's/../%&/g')
  # The token goes through a pipe, so that no command line shows it.
  printf 'header = "Authorization: Bearer %s"\n' "$terrace_token" |
    curl -fsS --config - -o "$2" "${terrace_api%/}/storage/v1/b/$TERRACE_GCLOUD_BUCKET/o/$terrace_object?alt=media"
}
if ! command -v curl >/dev/null && ! command -v gcloud >/dev/null; then
  echo "terrace: the job's image has neither curl nor gcloud" >&2
  exit 1
fi
# The roles of a new identity, and a new network interface, can take ten minutes to work.
for terrace_pause in 1 2 4 8 15 30 30 30 60 60 60 60 60 60 60 60; do
  if terrace_get "$1" "$2"; then return; fi
  echo "terrace: cannot read $1 yet, as with a new identity; trying again in $terrace_pause s" >&2
  sleep "$terrace_pause"
done
terrace_get "$1" "$2"
