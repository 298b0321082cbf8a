"""What `headrace run` does on one machine in place of the operator."""
