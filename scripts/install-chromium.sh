#!/bin/sh
# Installs Chromium for the test of the HTML report, where that needs no password.
# It never fails: without a browser the test is skipped, or fails when CI=true.
set -u

for browser in chromium google-chrome google-chrome-stable chromium-browser \
	"/Applications/Chromium.app/Contents/MacOS/Chromium" \
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
	if command -v "$browser" >/dev/null; then
		exit 0
	fi
done

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo -n "$@"; fi
}

if command -v apt-get >/dev/null && as_root true 2>/dev/null; then
	echo "installing Chromium with apt-get, once" >&2
	as_root apt-get update -qq
	if as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=300 chromium >/dev/null; then
		exit 0
	fi
fi
echo "Chromium is missing, so the HTML report is not tested in a browser; install Chromium or Google Chrome" >&2
