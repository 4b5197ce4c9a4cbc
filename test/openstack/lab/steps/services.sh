# shellcheck shell=bash
# OpenStack itself, one process for each service.

start_services() {
  start keystone env OS_KEYSTONE_CONFIG_FILES="$ETC/keystone.conf" \
    "$PYTHON" -m serve keystone.server.wsgi:initialize_public_application 5000
  await_port keystone 5000
  once seed-identity inside "$PYTHON" -m seed identity
  once seed-admin-endpoints inside "$PYTHON" -m seed admin_endpoints

  await_port rabbit 5672
  start placement env OS_PLACEMENT_CONFIG_DIR="$ETC" "$PYTHON" -m serve placement.wsgi:init_application 8778
  start glance "$PYTHON" "$BIN/glance-api" "$(config_of glance)"
  start neutron "$PYTHON" "$BIN/neutron-server" "$(config_of neutron)"
  start neutron-plain "$PYTHON" "$BIN/neutron-server" "$(config_of neutron)" "$(config_of neutron-plain)"
  start heat-api "$PYTHON" "$BIN/heat-api" "$(config_of heat)"
  start heat-engine "$PYTHON" "$BIN/heat-engine" "$(config_of heat)"
  start magnum-api magnum-api "$(config_of magnum)"
  start magnum-conductor "$PYTHON" -m conductor "$(config_of magnum)"
  start octavia-api octavia-api "$(config_of octavia)"
  start octavia-worker octavia-worker "$(config_of octavia)"

  await_port placement 8778
  local part service
  for part in conductor scheduler api compute; do
    start "nova-$part" "$PYTHON" "$BIN/nova-$part" "$(config_of nova)"
  done
  for service in glance:9292 neutron:9696 neutron-plain:9697 nova-api:8774 heat-api:8004 magnum-api:9511 octavia-api:9876; do
    await_port "${service%:*}" "${service#*:}"
  done

  start guest "$PYTHON" -m guest
  await_port guest 2379

  await nova-compute has_hypervisor
  once map-host nova_manage cell_v2 discover_hosts
}

has_hypervisor() { [ -n "$(sql 'select id from nova.compute_nodes')" ]; }
