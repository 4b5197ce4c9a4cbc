# shellcheck shell=bash
# The services' tables, made in two streams to use two cores.

keystone_manage() { inside keystone-manage "$(config_of keystone)" "$@"; }
nova_manage() { inside "$PYTHON" "$BIN/nova-manage" "$(config_of nova)" "$@"; }

bootstrap_keystone() {
  local owner=(--keystone-user root --keystone-group root) url=http://127.0.0.1:5000/v3
  keystone_manage db_sync &&
    keystone_manage fernet_setup "${owner[@]}" &&
    keystone_manage credential_setup "${owner[@]}" &&
    keystone_manage bootstrap --bootstrap-password lab-only-pw --bootstrap-region-id RegionOne \
      --bootstrap-{public,internal,admin}-url=$url
}

bootstrap_nova() {
  nova_manage api_db sync &&
    nova_manage cell_v2 map_cell0 \
      --database_connection "mysql+pymysql://root@localhost/nova_cell0?unix_socket=$RUN/mysql.sock&charset=utf8" &&
    nova_manage cell_v2 create_cell --name cell1 &&
    nova_manage db sync
}

create_schemas() {
  (
    once db-neutron inside "$PYTHON" "$BIN/neutron-db-manage" "$(config_of neutron)" upgrade heads
    once db-octavia inside octavia-db-manage "$(config_of octavia)" upgrade head
    once db-magnum inside magnum-db-manage "$(config_of magnum)" upgrade
    once db-heat inside "$PYTHON" "$BIN/heat-manage" "$(config_of heat)" db_sync
    once ca-octavia openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -days 3650 \
      -keyout "$STATE/octavia/ca.key" -out "$STATE/octavia/ca.pem"
  ) &
  local other_stream=$!
  once db-keystone bootstrap_keystone
  once db-nova bootstrap_nova
  once db-glance inside "$PYTHON" "$BIN/glance-manage" "$(config_of glance)" db_sync
  once db-placement inside placement-manage "$(config_of placement)" db sync
  wait $other_stream
}
