# shellcheck shell=bash
# Only the services' libraries are installed. Their own packages would set up
# system services and databases, so those are just unpacked, for their launchers
# and paste files.

INSTALLED=(
  python3-{keystone,glance,placement,neutron,nova,heat,magnum,octavia,pymysql,memcache}
  mariadb-{server,client}-core rabbitmq-server memcached iproute2 openssl
)
UNPACKED=(
  glance-{common,api} neutron-common nova-{common,api,conductor,scheduler,compute}
  heat-{common,api,engine} magnum-common
)

install_packages() {
  grep -qx VERSION_CODENAME=bookworm /etc/os-release || die "the lab needs Debian 12, whose OpenStack release is Zed"
  local present
  present=$(dpkg-query -W -f '${db:Status-Status}\n' "${INSTALLED[@]}" 2>/dev/null | grep -cx installed || true)
  if [ "$present" != "${#INSTALLED[@]}" ]; then
    say "installing packages; see $LOGS/apt.log"
    install_without_starting >>"$LOGS/apt.log"
  fi
  once unpack unpack_launchers
}

# Debian starts RabbitMQ and memcached as it installs them, unless policy-rc.d
# exits with 101.
install_without_starting() (
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    trap 'rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
  fi
  $policy rabbitmq-server start || verdict=$?
  [ "${verdict:-0}" = 101 ] || die "$policy would let apt start RabbitMQ and memcached outside the lab"

  apt=(apt-get -o DPkg::Lock::Timeout=600 --yes --no-install-recommends)
  apt-get update
  "${apt[@]}" install --download-only "${INSTALLED[@]}"
  DEBIAN_FRONTEND=noninteractive unshare --net "${apt[@]}" install --no-download "${INSTALLED[@]}"
)

unpack_launchers() (
  mkdir -p "$LAB/debs" "$LAB/pkg" && cd "$LAB/debs" && apt-get download "${UNPACKED[@]}" || exit
  for deb in *.deb; do
    dpkg --extract "$deb" "$LAB/pkg" || exit
  done
)
