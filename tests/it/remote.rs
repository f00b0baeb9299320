//! Remote agents and failover.
