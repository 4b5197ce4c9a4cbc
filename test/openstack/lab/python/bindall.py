"""An ML2 driver that binds every port. With no agents, Nova would fail with PortBindingFailed."""

from neutron_lib.plugins.ml2 import api


class Driver(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, context):
        segment = context.segments_to_bind[0][api.ID]
        context.set_binding(segment, "other", {"port_filter": True}, status="ACTIVE")
