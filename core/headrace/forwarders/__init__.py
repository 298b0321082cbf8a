"""The built-in forwarders. They use only what any plugin can."""
