"""Writers land a Destination's stream."""
