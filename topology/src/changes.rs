//! What faults have done to routing.
