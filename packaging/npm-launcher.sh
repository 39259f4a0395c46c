#!/bin/sh
# The `mwa` of the main npm package. It finds the platform's binary and puts that in its own place.
# This is no install script, because package managers may skip those.
set -eu

self=$(readlink -f "$0")
case $(uname -s) in Darwin) os=darwin ;; *) os=linux ;; esac
case $(uname -m) in arm64 | aarch64) cpu=arm64 ;; *) cpu=x64 ;; esac

folder=${self%/bin/mwa}
while [ -n "$folder" ]; do
  # Under Rosetta, npm's processor is not always the shell's.
  for native in "$folder/node_modules/mwa-$os-$cpu/bin/mwa" "$folder/node_modules/mwa-$os"-*/bin/mwa; do
    [ -x "$native" ] || continue
    # Only behind a link: a package manager's shim would go on giving this path to a shell.
    if [ -L "$0" ] && ln "$native" "$self.$$" 2>/dev/null; then
      # If another run was first, both names are the binary already, and the spare one stays.
      if mv -f "$self.$$" "$self" 2>/dev/null; then native=$self; fi
      rm -f "$self.$$"
    fi
    # shellcheck disable=SC2093 # The first binary that is found ends the search.
    exec "$native" "$@"
  done
  folder=${folder%/*}
done

echo "error: the npm package mwa-$os-$cpu, which holds mwa's binary, is missing; install it beside mwa" >&2
exit 2
