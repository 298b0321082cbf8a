"""From declared resources to a plan, and from a plan and reports to status. No I/O."""
