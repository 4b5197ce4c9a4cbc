# shellcheck shell=bash
# The database, the cache and the message broker, tuned for speed over safety.

sql() { mariadb --no-defaults --socket="$RUN/mysql.sock" --execute="$1"; }

start_stores() {
  once mysql-init inside mariadb-install-db --no-defaults --user=root --datadir="$STATE/mysql" \
    --skip-test-db --skip-name-resolve
  start mysql mariadbd --no-defaults --user=root --datadir="$STATE/mysql" --socket="$RUN/mysql.sock" \
    --skip-networking --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=0 --debug-no-sync \
    --max-connections=500 --max-allowed-packet=64M --character-set-server=utf8

  start memcached memcached -u root -l 127.0.0.1 -U 0

  # RabbitMQ would start an epmd of its own, which outlives it.
  start epmd epmd -address 127.0.0.1
  await_port epmd 4369
  start rabbit env HOME="$STATE/rabbit" RABBITMQ_NODENAME=rabbit@localhost \
    RABBITMQ_CONFIG_FILE="$ETC/rabbitmq.conf" RABBITMQ_ENABLED_PLUGINS_FILE="$ETC/rabbitmq-plugins" \
    RABBITMQ_MNESIA_BASE="$STATE/rabbit" RABBITMQ_LOG_BASE="$LOGS" \
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none' \
    /usr/lib/rabbitmq/bin/rabbitmq-server

  await mysql sql 'select 1'
  local database
  for database in keystone glance placement neutron nova nova_api nova_cell0 heat magnum octavia; do
    sql "create database if not exists $database"
  done
}
