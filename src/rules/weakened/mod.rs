//! Whether a change weakened a test.
