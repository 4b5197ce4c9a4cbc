# shellcheck shell=bash
# Fills the lab's directory from etc/ and python/.

# render SERVICE FILE... replaces @LAB@ and @SERVICE@, and puts the service
# user's credentials in place of a line @SERVICE_USER@.
render() {
  sed -e "s|@LAB@|$LAB|g" -e "s|@SERVICE@|$1|g" \
    -e "/^@SERVICE_USER@$/{r $SOURCE/etc/service-user.conf" -e 'd}' "${@:2}"
}

configure() {
  local service
  mkdir -p "$STATE"/{lock,images,nova/instances,fernet,cred,receipt,rabbit,magnum,octavia} "$ETC/heat-env.d" "$LAB/lib"
  for service in keystone glance placement neutron nova heat magnum octavia; do
    render $service "$SOURCE/etc/shared.conf" "$SOURCE/etc/$service.conf" >"$ETC/$service.conf"
  done
  cp "$SOURCE/etc/rabbitmq.conf" "$SOURCE/etc/neutron-plain.conf" "$ETC"
  echo '[].' >"$ETC/rabbitmq-plugins"
  cp "$SOURCE/etc/clouds.yaml" "$LAB"
  install "$SOURCE/in.sh" "$LAB"
  cp -r "$SOURCE/python/." "$LAB/lib"
}

config_of() { echo "--config-file=$ETC/$1.conf"; }
