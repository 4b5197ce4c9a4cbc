"""magnum-conductor with its health poll off.

That poll dials the cluster's API address. Its interval is read on import,
before the configuration file is parsed, so the file alone can't turn it off.
"""

import magnum.cmd  # Patches the standard library, and so comes first.
import magnum.conf

if __name__ == "__main__":
    magnum.conf.CONF.set_default("health_polling_interval", -1, "kubernetes")
    from magnum.cmd.conductor import main

    main()
