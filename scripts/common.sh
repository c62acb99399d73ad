# shellcheck shell=bash
# What start-engine and start-podman share.

base=hvd-ci-base:bookworm

fail() { echo "${0##*/}: $1" >&2; exit "$2"; }
usage() { sed -n '2,/^set /s/^# \{0,1\}//p' "$0"; exit 0; }

# One unreachable source should not hide the others.
refresh_apt() { apt-get update -qq >&2 || true; }

install() {
  command -v apt-get >/dev/null || fail "this needs Debian or Ubuntu; install $* yourself" 3
  refresh_apt
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
} >&2

# make_base PROGRAM FOLDER
make_base() {
  command -v mmdebstrap >/dev/null || install mmdebstrap debian-archive-keyring
  echo "${0##*/}: making $base"
  # Several engines can share one archive, which takes most of the time.
  archive=${HVD_CI_BASE_ARCHIVE:-$2/base.tar}
  if [ ! -s "$archive" ]; then
    mmdebstrap --quiet --format=tar --variant=minbase --include=ca-certificates bookworm "$archive.part"
    mv "$archive.part" "$archive"
  fi
  "$1" import --change 'CMD ["bash"]' "$archive" "$base" >/dev/null
  rm -f "$2/base.tar"
} >&2

# print_settings HAS_LOCAL_BASE
print_settings() {
  echo 'export HVD_CI_BUILD_NETWORK=host'
  if $1; then echo "export HVD_CI_BASE=$base"; fi
  if [ -n "${SSL_CERT_FILE:-}" ]; then printf 'export HVD_CI_CA_BUNDLE=%q\n' "$SSL_CERT_FILE"; fi
}
