"""Choose recorded model calls for another model to answer, and judge its answers. `outbound/replay` sends them."""
