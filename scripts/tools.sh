# shellcheck shell=bash
# What the scripts share: installing the tools that are missing.

have() { command -v "$1" >/dev/null; }
step() { printf '\n==> %s\n' "$*" >&2 && "$@"; }
die() { echo "$0: $*" >&2 && exit 2; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

apt_install() {
  have apt-get || die "install $*, then run this again"
  step as_root apt-get update -qq
  step as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# Each program is named as its Debian package is.
need_programs() {
  local program missing=()
  for program in "$@"; do
    type -P "$program" >/dev/null || missing+=("$program")
  done
  [ ${#missing[@]} -eq 0 ] || apt_install "${missing[@]}"
}

# Debian keeps virtual environments in a package of their own.
need_python() {
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
}

need_targets() {
  local target
  for target in "$@"; do
    if [ ! -d "$(rustc --print target-libdir --target "$target")" ]; then
      have rustup || die "Rust's standard library for $target is missing: install it, then run this again"
      step rustup target add "$target"
    fi
  done
}

# A folder's packages are large, so they are fetched again only when its lock file has changed.
need_packages() {
  have npm || die "npm is missing: install Node 20 or later, then run this again"
  if ! cmp -s "$1/package-lock.json" "$1/node_modules/.installed-lock"; then
    step npm ci --prefix "$@" --no-audit --no-fund
    cp "$1/package-lock.json" "$1/node_modules/.installed-lock"
  fi
}

have cargo || die "cargo is missing: install Rust, then run this again"
