"""Workers, the cluster, progress, limits and safe writing: what any job needs."""
