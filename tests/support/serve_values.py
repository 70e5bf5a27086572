"""A `serve` that uses every key which the rules judge."""

FULL_CONFIG = {
    "proxy_location": "EveryNode",
    "target_capacity": 100,
    "http_options": {"host": "0.0.0.0", "port": 8001, "ssl_certfile": "c", "ssl_keyfile": "k"},
    "grpc_options": {"port": 9001, "grpc_servicer_functions": ["api.add_servicer"]},
    "applications": [
        {
            "name": "greeter",
            "route_prefix": "/hello",
            "import_path": "greeter:app",
            "args": {"word": "hello"},
            "runtime_env": {"working_dir": "s3://team/app.zip", "env_vars": {"A": "1"}},
            "deployments": [
                {
                    "name": "Front",
                    "num_replicas": 2,
                    "max_replicas_per_node": 2,
                    "max_ongoing_requests": 8,
                    "max_surge_percent": 50,
                    "ray_actor_options": {
                        "num_cpus": 0.1,
                        "num_gpus": 0,
                        "memory": 2**20,
                        "resources": {"TPU": 1},
                        "runtime_env": {"py_modules": ["s3://team/lib.zip"]},
                    },
                },
                {
                    "name": "Back",
                    "autoscaling_config": {
                        "min_replicas": 1,
                        "initial_replicas": 1,
                        "max_replicas": 2,
                    },
                    "placement_group_bundles": [{"CPU": 0.5}, {"CPU": 0.5}],
                    "placement_group_strategy": "STRICT_PACK",
                },
            ],
        },
        {"import_path": "other.app"},
    ],
}
FULL_SERVE = {
    "config": FULL_CONFIG,
    "surgePercent": 25,
    "canaryPercent": 10,
    "deadlineMinutes": 10,
    "drainSeconds": 90,
    "service": {"name": "front", "type": "NodePort", "annotations": {"team": "ml"}},
}
