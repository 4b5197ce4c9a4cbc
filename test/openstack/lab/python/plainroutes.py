"""Neutron's router plugin without extraroute-atomic, which OVN's lacks too."""

from neutron.services.l3_router import l3_router_plugin
from neutron_lib.api.definitions import l3

# Zed's neutron-lib adds these calls to the plain router API by accident, where
# they work although the extension is not listed. Later ones answer 404.
for call in "add_extraroutes", "remove_extraroutes":
    del l3.ACTION_MAP[l3.ROUTER][call]


class Plugin(l3_router_plugin.L3RouterPlugin):
    _supported_extension_aliases = [
        alias
        for alias in l3_router_plugin.L3RouterPlugin._supported_extension_aliases
        if alias != "extraroute-atomic"
    ]
