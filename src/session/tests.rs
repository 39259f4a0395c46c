//! Sessions with no harness.
