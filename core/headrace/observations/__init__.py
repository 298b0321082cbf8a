"""Messages as typed readings of points, and what is known of those points. No I/O."""
