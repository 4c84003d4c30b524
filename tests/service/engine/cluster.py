"""A Ray cluster on this machine, run as a script under the launcher's guard.

Its arguments are the ports of the dashboard and of the job agent, and it prints its address.
Each line of input adds a node with those options, or with `null` kills the newest.
"""

import json
import sys

from ray.cluster_utils import Cluster

OPTIONS = {"node_ip_address": "127.0.0.1", "object_store_memory": 200 * 2**20}

cluster, nodes = Cluster(), []
jobs = {"include_dashboard": True, "dashboard_port": int(sys.argv[1]), "dashboard_agent_listen_port": int(sys.argv[2])}
patience = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 4}
cluster.add_node(num_cpus=1, num_gpus=0, _system_config=patience, **jobs, **OPTIONS)
print(cluster.address, flush=True)
for line in sys.stdin:
    if options := json.loads(line):
        nodes.append(cluster.add_node(**options, **OPTIONS))
    else:
        cluster.remove_node(nodes.pop(), allow_graceful=False)
    print("done", flush=True)
