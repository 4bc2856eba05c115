# shellcheck shell=bash
# System packages, and the one way that the scripts become root.

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need_programs PROGRAM:PACKAGE...: installs the package of each program that is missing.
need_programs() {
  local pair missing=()
  for pair; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "Install your distribution's equivalents of these Debian packages, then try again: $*" >&2
    return 1
  fi
  echo "setup: install $*" >&2
  # Debian starts a daemon when it installs one. The lab runs its own copies, so the system's
  # units are masked while they are installed, and disabled afterwards.
  local package units=()
  for package; do
    case $package in
      bird2) units+=(bird.service) ;;
      docker.io) units+=(docker.service docker.socket containerd.service) ;;
    esac
  done
  [[ -d /run/systemd/system ]] || units=()
  ((${#units[@]} == 0)) || as_root systemctl --quiet mask --runtime "${units[@]}"
  as_root dpkg --configure -a # finishes an installation that was interrupted
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
  if ((${#units[@]})); then
    as_root systemctl --quiet unmask --runtime "${units[@]}"
    as_root systemctl --quiet disable "${units[@]}"
  fi
}
