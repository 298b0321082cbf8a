"""What every worker shares: owning shards, following the plan, retrying and reporting."""
